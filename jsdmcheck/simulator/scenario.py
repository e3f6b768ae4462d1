"""What is planted and what is fitted, and the species that one replicate draws from that."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from jsdmcheck.config.schema import Grouping, Model
from jsdmcheck.data.expression import Expression
from jsdmcheck.data.responses import families_of
from jsdmcheck.errors import InputError
from jsdmcheck.model.families import Columns, Tweedie
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.numerics.arrays import Flags, Floats, Integers
from jsdmcheck.simulator.sources import Sample, Side, Tabled
from jsdmcheck.simulator.trees import Phylogeny, pure_birth

CLUSTER_TRIES = 2000
# A predictor this much larger leaves the probit's noise no say, and every estimand its meaning.
CLIPPED = 1e4


@dataclass(frozen=True)
class TrueLevel:
    grouping: Grouping
    loading_sd: Floats
    ranges: Floats


@dataclass(frozen=True)
class TrueAxes:
    terms: list[int]  # the planted ones that they are made of
    loading_sd: Floats
    residual_sd: Floats  # 0 for a constrained axis

    def draw(self, m: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Each species' slopes on those terms, and its loadings on the axes' residuals."""
        directions = np.linalg.qr(rng.standard_normal((len(self.terms), self.loading_sd.size))).Q
        loadings = self.loading_sd * rng.standard_normal((m, self.loading_sd.size))
        return loadings @ directions.T, (loadings * self.residual_sd)[:, self.residual_sd > 0]


@dataclass(frozen=True)
class TrueClusters:
    of: str
    labels: Integers  # by the rows of the species' source
    separation: float = 0.0

    def shared(self, drawn: Parameters, labels: Integers) -> Parameters | None:
        """Every species takes its cluster's first member's. None if two clusters are too close."""
        _, leaders, members = np.unique(labels, return_index=True, return_inverse=True)
        atoms = (drawn.loadings if self.of == "loadings" else drawn.beta[:, 1:])[leaders]
        distances = np.linalg.norm(atoms[:, None] - atoms, axis=2)[np.triu_indices(len(atoms), 1)]
        if (distances < self.separation).any():
            return None
        if self.of == "loadings":
            levels = {name: own[leaders[members]] for name, own in drawn.levels.items()}
            return replace(drawn, levels=levels, clusters=labels)
        return replace(drawn, beta=np.hstack([drawn.beta[:, :1], atoms[members]]), clusters=labels)


@dataclass(frozen=True)
class Fieldwork:
    """The visits to the rows of the sites' source, and the pool of detection coefficients."""

    visits: Side
    site: Integers
    gamma: Floats  # (planted terms, 1)
    v: Floats
    looked: Flags | None = None  # by visit, and the rows of the species' source


@dataclass(frozen=True)
class Species:
    traits: Sample
    columns: Columns
    tree: Phylogeny | None
    parameters: Parameters  # one draw, in the planted terms


@dataclass(frozen=True)
class Scenario:
    """Everything that a replicate needs but its seed."""

    sites: Side
    species: Side
    families: list[str]  # planted, by the rows of the species' source
    extra: Floats  # by the columns that those families make
    gamma: Floats  # planted terms by planted trait terms
    v: Floats
    loading_sd: Floats
    model: Model
    classes: int = 2
    trials: Expression | None = None
    planted_offset: Expression | None = None
    fitted_offset: Expression | None = None
    fixed: Species | None = None
    surveyed: Flags | None = None  # by the rows of the two sources
    levels: dict[str, TrueLevel] = field(default_factory=dict)
    rho: float | None = None
    relatedness: Floats | None = None  # of the species' source. Otherwise each tree is new.
    fieldwork: Fieldwork | None = None
    axes: TrueAxes | None = None
    site_sd: float = 0.0
    loading_mean: tuple[float, ...] = ()  # of the first site factors
    clusters: TrueClusters | None = None
    clipped: bool = False
    redrawn: tuple[int, ...] = ()  # terms on which even the fixed species get new slopes

    def __post_init__(self) -> None:
        """Every estimate must have a truth, on the same scale."""
        for pair in set(
            zip(self.families, self.fitted_families(range(len(self.families))), strict=True)
        ):
            if len(set(pair)) > 1 and (
                Columns.of(pair).having("counts").size < 2 or pair[0] == Tweedie.name
            ):
                raise InputError(
                    f"{pair[0]} responses are planted but {pair[1]} ones fitted. Only the count "
                    "families share a scale, so only they can stand in for one another."
                )
        for name, level in self.model.levels.items():
            if name not in self.levels or level.coordinates not in (
                [],
                self.levels[name].grouping.coordinates,
            ):
                raise InputError(
                    f"model.levels.{name} is not planted, or has other coordinates there. A level "
                    "without loading_sd, or with a range of 0, plants no such structure."
                )
        if self.model.detection is not None and (
            self.fieldwork is None or np.bincount(self.fieldwork.site).max() < 2
        ):
            raise InputError("model.detection needs at least two visits to a site.")

    @property
    def groupings(self) -> dict[str, Grouping]:
        return {name: level.grouping for name, level in self.levels.items()}

    @property
    def has_factors(self) -> bool:
        others = self.site_sd or (self.axes and self.axes.residual_sd.any())
        return bool(others) or any(sd.size for sd in self._loading_sds().values())

    def columns(self, families: list[str]) -> Columns:
        return Columns.of(families, self.classes, self.model.tweedie_power)

    def fitted_families(self, rows: Iterable[int]) -> list[str]:
        source = self.species.source
        names = families_of(
            source.names if isinstance(source, Tabled) else self.species.names, self.model
        )
        return [names[row] for row in rows]

    def draw_traits(self, rng: np.random.Generator) -> tuple[Sample, Columns]:
        """The species, with a row of traits for each column of the responses."""
        traits = self.species.draw(rng)
        columns = self.columns([self.families[row] for row in traits.rows])
        planted, planted_terms = columns.traits(traits.planted, traits.planted_terms)
        fitted, fitted_terms = columns.traits(traits.fitted, traits.fitted_terms)
        traits = replace(traits, planted=planted, planted_terms=planted_terms)
        return replace(traits, fitted=fitted, fitted_terms=fitted_terms), columns

    def draw_species(self, rng: np.random.Generator) -> Species:
        for _ in range(CLUSTER_TRIES):
            species = self._draw_unclustered(rng)
            if self.clusters is None:
                return species
            labels = self.clusters.labels[species.traits.rows[species.columns.owners]]
            if shared := self.clusters.shared(species.parameters, labels):
                return replace(species, parameters=shared)
        raise InputError("Clusters so far apart were hardly ever drawn. Lower their separation.")

    def _draw_unclustered(self, rng: np.random.Generator) -> Species:
        traits, columns = self.draw_traits(rng)
        m, tree = len(traits.planted), self._draw_tree(traits, rng)
        scatter = _scatter(self.v, m, rng)
        if tree and self.rho:
            values, vectors = np.linalg.eigh(columns.relatedness(tree.relatedness))  # type: ignore[arg-type]
            scatter = vectors * np.sqrt(self.rho * np.maximum(values, 0) + 1 - self.rho) @ scatter
        source = Columns.of(self.families)
        second = {row: source.n_species + i for i, row in enumerate(source.hurdles)}
        parameters = Parameters(
            beta=traits.planted @ self.gamma.T + scatter,
            gamma=self.gamma,
            v=self.v,
            levels={
                n: sd * rng.standard_normal((m, sd.size)) for n, sd in self._loading_sds().items()
            },
            extra=self.extra[[*traits.rows, *(second[traits.rows[j]] for j in columns.hurdles)]],
            ranges={name: level.ranges for name, level in self.levels.items()},
            rho=None if self.rho is None else np.array(self.rho),
            detection=_draw_detection(self.fieldwork, m, rng) if self.fieldwork else None,
        )
        return Species(traits, columns, tree, self._with_extras(parameters, rng))

    def species_of(self, rng: np.random.Generator) -> Species:
        """Those of one replicate."""
        if self.fixed is None:
            return self.draw_species(rng)
        beta, terms = self.fixed.parameters.beta.copy(), list(self.redrawn)
        if terms:
            pool = self.fixed.traits.planted @ self.gamma.T + _scatter(self.v, len(beta), rng)
            beta[:, terms] = pool[:, terms]
        return replace(self.fixed, parameters=replace(self.fixed.parameters, beta=beta))

    def _with_extras(self, drawn: Parameters, rng: np.random.Generator) -> Parameters:
        beta, loadings = drawn.beta.copy(), [drawn.levels[SITE_LEVEL]]
        loadings[0] = loadings[0] + np.pad(
            self.loading_mean, (0, self.loading_sd.size - len(self.loading_mean))
        )
        if self.axes:
            beta[:, self.axes.terms], residual = self.axes.draw(len(beta), rng)
            loadings.append(residual)
        if self.site_sd:
            loadings.append(np.full((len(beta), 1), self.site_sd))
        levels, scale = (
            {**drawn.levels, SITE_LEVEL: np.hstack(loadings)},
            CLIPPED if self.clipped else 1,
        )
        return replace(
            drawn, beta=scale * beta, levels={name: scale * own for name, own in levels.items()}
        )

    def _loading_sds(self) -> dict[str, Floats]:
        return {SITE_LEVEL: self.loading_sd} | {n: v.loading_sd for n, v in self.levels.items()}

    def _draw_tree(self, traits: Sample, rng: np.random.Generator) -> Phylogeny | None:
        if self.relatedness is not None:
            return Phylogeny(self.relatedness[np.ix_(traits.rows, traits.rows)])
        return None if self.rho is None else pure_birth(traits.names, rng)


def _scatter(v: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal(np.zeros(len(v)), v, count, method="eigh")


def _draw_detection(fieldwork: Fieldwork, m: int, rng: np.random.Generator) -> Parameters:
    alpha = fieldwork.gamma.T + _scatter(fieldwork.v, m, rng)
    return Parameters(alpha, fieldwork.gamma, fieldwork.v, {}, alpha[:, :0])
