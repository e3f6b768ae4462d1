"""A chosen set of estimands, in a fixed order, and their values."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.estimands import ESTIMANDS, Estimand, names_of
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

AXES = ("term", "trait", "level", "distance", "species", "species_2")
OF_ONE_SPECIES = ("popavg", "prev", "detection", "detection_effect", "beta")


@dataclass(frozen=True)
class Rows:
    """For each class, the indices of its chosen rows."""

    classes: dict[str, Integers]
    interpreted: tuple[str, ...]

    @classmethod
    def of(
        cls, community: Community, without: Collection[str] = (), also: Collection[str] = ()
    ) -> Rows:
        names = [name for name, own in ESTIMANDS.items() if name in also or not own.optional]
        every = {name: ESTIMANDS[name].index(community) for name in names if name not in without}
        interpreted = tuple(name for name in every if ESTIMANDS[name].is_interpreted(community))
        return cls({name: index for name, index in every.items() if len(index)}, interpreted)

    @classmethod
    def fitted(cls, community: Community, model: Model, without: Collection[str] = ()) -> Rows:
        """Without the rows that are 0, or 0 / 0, for want of factors."""
        plain = not all(family.has_residual for family in community.columns.families)
        empty = ["rescor"] + ["latent_sd"] * plain
        also = [*model.estimands, *(["cocluster", "n_clusters"] if model.clusters else [])]
        rows = cls.of(community, [*without, *([] if model.all_factors else empty)], also)
        for name in set(model.estimands) - set(rows.classes):
            raise InputError(
                f"model.estimands: {name} needs more probit, ordinal or hurdle species."
            )
        if model.clusters == "responses":  # Only the intercepts have a pool.
            rows = replace(
                rows, classes=rows.classes | {"comm_mean": rows.classes["comm_mean"][:1]}
            )
        if model.engine == "occupancy":
            kept = {name: own for name, own in rows.classes.items() if name in OF_ONE_SPECIES}
            return replace(rows, classes=kept)
        if model.engine == "likelihood":
            rows = rows._by_likelihood(community, model)
        at_sites = model.all_factors > sum(level.factors for level in model.levels.values())
        if at_sites or "levelcor" not in rows.classes:
            return rows
        index = rows.classes["levelcor"]
        return replace(rows, classes=rows.classes | {"levelcor": index[index[:, 0] > 0]})

    def _by_likelihood(self, community: Community, model: Model) -> Rows:
        """Only what such a model estimates: it has a species pool only for random slopes."""
        kept = set(self.classes) - {"rescor"} - (set() if model.all_factors else {"latcor"})
        if not model.describes_new_sites:
            kept -= {"prev", "richness", "mean_class", "abund", "total_abund", *model.estimands}
        if model.quadratic:
            kept &= {"beta", "residual_sd", "dispersion", "extra_zeros"}
        free = np.setdiff1d(range(len(community.terms)), community.in_axes)
        pooled = free[1:] if model.slope_model != "free" else free[:0]
        terms = {"comm_mean": pooled, "trait": pooled} | ({"beta": free} if model.quadratic else {})
        classes = {name: index for name, index in self.classes.items() if name in kept}
        for name in kept & set(terms):
            own = classes[name][:, ESTIMANDS[name].axes.index("term")]
            classes[name] = classes[name][np.isin(own, terms[name])]
        return replace(self, classes={name: index for name, index in classes.items() if len(index)})

    def __len__(self) -> int:
        return sum(map(len, self.classes.values()))

    def flags(self, test: Callable[[Estimand], bool]) -> Flags:
        """A property of each row's class."""
        sizes = [len(index) for index in self.classes.values()]
        here = (
            replace(ESTIMANDS[name], interpreted=name in self.interpreted) for name in self.classes
        )
        return np.repeat(list(map(test, here)), sizes)

    def of_species(self, species: Flags) -> Flags:
        """The rows that name any of these species."""
        named = (
            index[:, [axis.startswith("species") for axis in ESTIMANDS[name].axes]]
            for name, index in self.classes.items()
        )
        return np.concatenate([species[own].any(axis=1) for own in named])

    def sample(self, most: int, rng: np.random.Generator) -> Flags:
        """Mark at most `most` rows of each class."""
        return np.concatenate([rng.permutation(len(i)) < most for i in self.classes.values()])

    def where(self, keep: Flags) -> Rows:
        ends = np.cumsum([len(index) for index in self.classes.values()])
        parts = zip(self.classes.items(), np.split(keep, ends[:-1]), strict=True)
        return Rows(
            {name: index[part] for (name, index), part in parts if part.any()}, self.interpreted
        )

    def blocks(self, post: Posterior) -> Iterator[tuple[Estimand, Floats]]:
        """The rows in order, as blocks of rows by draws."""
        for name, index in self.classes.items():
            for block in post.blocks(len(index)):
                yield ESTIMANDS[name], ESTIMANDS[name].value(post, *index[block].T)

    def values(self, post: Posterior) -> Floats:
        """All at once, for a truth or a few rows."""
        return np.concatenate([block for _, block in self.blocks(post)])

    def labels(self, community: Community) -> dict[str, list]:
        """Columns that say what each row is. Names are for people: nothing parses them."""
        columns: dict[str, list] = {key: [] for key in ("estimand", "class", "interpreted", *AXES)}
        for name, index in self.classes.items():
            estimand, count = ESTIMANDS[name], len(index)
            parts = {
                axis.removeprefix("visit_"): list(np.array(names_of(community, axis), object)[at])
                for axis, at in zip(estimand.axes, index.T, strict=True)
            }
            named = (
                map(estimand.label.format, *parts.values(), strict=True)
                if parts
                else [estimand.label]
            )
            columns["estimand"] += named
            columns["class"] += [name] * count
            columns["interpreted"] += [name in self.interpreted] * count
            for axis in AXES:
                columns[axis] += parts.get(axis, [""] * count)
        return columns
