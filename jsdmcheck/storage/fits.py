"""The files from which a fit is restored: fit.json, data.json and posterior.nc."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from jsdmcheck import __version__
from jsdmcheck.config.schema import Config
from jsdmcheck.data.dataset import Dataset, Survey
from jsdmcheck.engines.interface import Fit
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import digest
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.storage.formats import FORMAT_VERSION, json_bytes

VALIDATION = "validation.json"
DRAW = ("chain", "draw")


@dataclass(frozen=True)
class SavedFit:
    folder: Path
    record: dict  # fit.json
    dataset: Dataset
    draws: Parameters

    @property
    def config(self) -> Config:
        return Config.model_validate(self.record["config"])

    def seconds_per_sweep(self) -> float | None:
        return self._optional("run.json").get("cpu_seconds_per_sweep")

    def validation(self) -> dict | None:
        """The verdict of `recover --like`, if there has been one for this very fit."""
        found = self._optional(VALIDATION)
        return found if found.get("fit") == self.record["key"] else None

    def _optional(self, name: str) -> dict:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError):
            return {}


def fit_files(
    dataset: Dataset, fit: Fit, config: Config, units: dict[str, str], key: str
) -> tuple[dict[str, bytes], dict]:
    """The draws and the data, and the record for fit.json that vouches for them."""
    assert fit.draws is not None
    survey = dataset.survey
    names = ("sites", "species", "covariates", "traits", "notes", "classes", "centre", "spread")
    files = {
        "posterior.nc": _netcdf(dataset, fit.draws),
        "data.json": json_bytes({name: getattr(survey, name) for name in names}),
    }
    record = {
        "format_version": FORMAT_VERSION,
        "jsdmcheck": __version__,
        "converged": fit.converged,
        "capped": fit.capped,
        "n_sites": len(survey.sites),
        "n_species": len(survey.species),
        "max_rhat": fit.max_rhat,
        "min_ess": fit.min_ess,
        "chains": fit.draws.shape[0],
        "draws": fit.draws.shape[1],
        "sweeps": fit.sweeps,
        "config": config.model_dump(include=set(Config.model_fields)),
        "units": units,
        "scaling": {
            role: {column.name: {"mean": column.mean, "sd": column.sd} for column in coding.columns}
            for role, coding in (("terms", dataset.coding), ("traits", dataset.trait_coding))
        },
        "key": key,
        "checksums": {name: digest(content) for name, content in files.items()},
    }
    return files, record


def load_fit(folder: str | Path) -> SavedFit:
    """Restore the data, model and draws that `fit` wrote. The original tables are not needed."""
    folder = Path(folder)
    record = _read_record(folder)
    for name in ("data.json", "posterior.nc"):
        path = folder / name
        if not path.is_file() or digest(path.read_bytes()) != record["checksums"][name]:
            raise InputError(f"{path} is missing or damaged. Restore it, or run fit again.")
    data = json.loads((folder / "data.json").read_bytes())
    for role in ("covariates", "traits"):
        data[role] = {name: np.array(values) for name, values in data[role].items()}
    with xr.open_datatree(folder / "posterior.nc", engine="h5netcdf") as tree:
        y = tree["observed_data/y"].to_numpy()
        drawn = {str(name): array.to_numpy() for name, array in tree["posterior"].data_vars.items()}
    loadings = drawn.get(f"loadings_{SITE_LEVEL}", drawn["beta"][..., :0])
    extra = drawn.get("extra", drawn["beta"][..., :0])
    draws = Parameters(drawn["beta"], drawn["gamma"], drawn["V"], {SITE_LEVEL: loadings}, extra)
    model = Config.model_validate(record["config"]).model
    return SavedFit(folder, record, Dataset.build(Survey(y=y, **data), model), draws)


def _read_record(folder: Path) -> dict:
    path = folder / "fit.json"
    if not path.is_file():
        raise InputError(f"{folder} holds no finished fit. Give the folder that fit wrote.")
    try:
        record = json.loads(path.read_bytes())
        if (found := record["format_version"]) <= FORMAT_VERSION:
            Config.model_validate(record["config"])
            return record
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Restore it, or run fit again.") from None
    raise InputError(f"{path} has format {found}, from a newer jsdmcheck. Upgrade to open it.")


def _netcdf(dataset: Dataset, draws: Parameters) -> bytes:
    """The groups and the dimension names that ArviZ expects."""
    community = dataset.community
    variables = {
        "beta": ((*DRAW, "species", "term"), draws.beta),
        "gamma": ((*DRAW, "term", "trait"), draws.gamma),
        "V": ((*DRAW, "term", "term_2"), draws.v),
        "extra": ((*DRAW, "species", "extra_index"), draws.extra),
    }
    for name, loadings in draws.levels.items():
        variables[f"loadings_{name}"] = ((*DRAW, "species", f"factor_{name}"), loadings)
    groups: dict[str, dict] = {
        "posterior": {name: entry for name, entry in variables.items() if entry[1].size},
        "observed_data": {"y": (("site", "species"), community.y)},
        "constant_data": {
            "x": (("site", "term"), community.x),
            "t": (("species", "trait"), community.t),
            "offset": (("site",), community.offset),
        },
    }
    labels = dict(zip(DRAW, map(range, draws.shape), strict=True)) | {
        "site": dataset.survey.sites,
        "species": community.species,
        "term": community.terms,
        "term_2": community.terms,
        "trait": community.trait_terms,
    }
    tree = {}
    for name, content in groups.items():
        group = xr.Dataset(content, attrs={"inference_library": "jsdmcheck"})
        tree[name] = group.assign_coords({d: list(labels[d]) for d in labels if d in group.dims})
    return bytes(xr.DataTree.from_dict(tree).to_netcdf(engine="h5netcdf"))
