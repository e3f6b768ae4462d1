"""posterior.nc, with the groups and the dimension names that ArviZ expects."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import xarray as xr

from jsdmcheck.data.dataset import Dataset
from jsdmcheck.engines.interface import Fit, Maximum
from jsdmcheck.model.ordination import Ordination
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.numerics.diagnostics import Summary

DRAW = ("chain", "draw")
SCORED, POINT = "posterior_with_scores", "maximum_likelihood"
MAXIMUM, SUMMARY, AXES = "likelihood", "estimates", "ordination_"
type Arrays = dict[str, np.ndarray]


def netcdf_bytes(dataset: Dataset, fit: Fit) -> bytes:
    assert fit.draws is not None
    community, survey = dataset.community, dataset.survey
    visits, visit_terms = survey.visits, community.visits.terms if community.visits else ()
    groups: dict[str, dict] = {
        "posterior": _variables(fit.draws),
        SCORED: _variables(fit.scored) if fit.scored else {},
        POINT: _variables(fit.maximum.point) if fit.maximum else {},
        "observed_data": {
            "y": (("site", "species"), community.y),
            "y_visit": (("visit", "species"), visits and visits.y),
        },
        "constant_data": {
            "x": (("site", "term"), community.x),
            "t": (("species", "trait"), community.t),
            "offset": (("site",), community.offset),
            "relatedness": (("taxon", "taxon_2"), survey.relatedness),
            **{_of("unit", v.name): (("site",), v.unit_of) for v in community.levels},
        },
    }
    labels = {
        "site": survey.sites,
        "visit": visits.names if visits else (),
        "species": community.species,
        "trait": community.trait_terms,
        **dict.fromkeys(("term", "term_2"), community.terms),
        **dict.fromkeys(("detection_term", "detection_term_2"), visit_terms),
        **dict.fromkeys(("taxon", "taxon_2"), survey.species),
    }
    tree = {name: _group(content, labels) for name, content in groups.items() if content}
    if own := fit.maximum:
        records = {
            MAXIMUM: vars(own) | {"point": None, "ordinations": None},
            SUMMARY: fit.summary._asdict(),
        }
        records |= {f"{AXES}{i}": vars(axes) for i, axes in enumerate(own.ordinations)}
        tree |= {name: _unlabelled(record) for name, record in records.items()}
    return bytes(xr.DataTree.from_dict(tree).to_netcdf(engine="h5netcdf"))


def read_netcdf(path: Path, levels: list[str]) -> tuple[Arrays, dict]:
    """The data, and the draws with whatever else the engine left, under their names in `Fit`."""
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        groups: dict[str, dict] = {
            title: {str(name): array.to_numpy()[()] for name, array in group.data_vars.items()}
            for title, group in tree.children.items()
        }
    fitted: dict = {"draws": _parameters(groups["posterior"], levels)}
    fitted["scored"] = _parameters(groups[SCORED], levels) if SCORED in groups else None
    if MAXIMUM in groups:
        count = sum(title.startswith(AXES) for title in groups)
        axes = tuple(Ordination(**groups[f"{AXES}{i}"]) for i in range(count))
        point = _parameters(groups[POINT], levels)
        fitted["maximum"] = Maximum(**groups[MAXIMUM], point=point, ordinations=axes)
        fitted["summary"] = Summary(**groups[SUMMARY])
    return groups["observed_data"] | groups["constant_data"], fitted


def _unlabelled(record: dict) -> xr.Dataset:
    arrays = {name: np.asarray(value) for name, value in record.items() if value is not None}
    return xr.Dataset(
        {name: ([f"{name}_{i}" for i in range(a.ndim)], a) for name, a in arrays.items()}
    )


def _of(kind: str, level: str) -> str:
    """A level's name may hold a slash, which a variable's may not."""
    return f"{kind}_{quote(level)}".replace("/", "%2F")


def _group(content: dict, labels: dict) -> xr.Dataset:
    filled = {
        name: entry for name, entry in content.items() if entry[1] is not None and entry[1].size
    }
    group = xr.Dataset(filled, attrs={"inference_library": "jsdmcheck"})
    labels = labels | {name: range(group.sizes.get(name, 0)) for name in DRAW}
    return group.assign_coords({name: list(labels[name]) for name in labels if name in group.dims})


def _variables(draws: Parameters, prefix: str = "") -> dict:
    term = f"{prefix}term"
    variables = {
        "beta": (("species", term), draws.beta),
        "gamma": ((term, f"{prefix}trait"), draws.gamma),
        "V": ((term, f"{term}_2"), draws.v),
        "extra": (("species", "extra_index"), draws.extra),
        "rho": ((), draws.rho),
        "cluster": (("species",), draws.clusters),
    }
    for name, loadings in draws.levels.items():
        factor = _of("factor", name)
        variables[_of("loadings", name)] = (("species", factor), loadings)
        variables[_of("range", name)] = ((factor,), draws.ranges.get(name))
        variables[_of("scores", name)] = ((_of("unit", name), factor), draws.scores.get(name))
    own = {prefix + name: ((*DRAW, *axes), array) for name, (axes, array) in variables.items()}
    return own | (_variables(draws.detection, "detection_") if draws.detection else {})


def _parameters(arrays: Arrays, levels: list[str]) -> Parameters:
    def by_level(kind: str) -> Arrays:
        return {name: arrays[_of(kind, name)] for name in levels if _of(kind, name) in arrays}

    nothing = arrays["beta"][..., :0]
    loadings = {SITE_LEVEL: arrays.get(_of("loadings", SITE_LEVEL), nothing)} | by_level("loadings")
    drawn = Parameters(
        *(arrays["beta"], arrays["gamma"], arrays["V"], loadings, arrays.get("extra", nothing)),
        ranges=by_level("range"),
        rho=arrays.get("rho"),
        scores=by_level("scores"),
        clusters=arrays.get("cluster"),
    )
    inner = {
        n.removeprefix("detection_"): a for n, a in arrays.items() if n.startswith("detection_")
    }
    return replace(drawn, detection=_parameters(inner, [])) if inner else drawn
