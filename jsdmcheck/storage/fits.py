"""The files from which a fit is restored: fit.json, data.json and posterior.nc."""

import json
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from jsdmcheck import __version__
from jsdmcheck.config.schema import Config
from jsdmcheck.data.dataset import Dataset, Survey, VisitRecords
from jsdmcheck.engines.interface import Fit, Maximum
from jsdmcheck.errors import InputError, listing
from jsdmcheck.fingerprint import digest
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.diagnostics import Summary
from jsdmcheck.storage.formats import FORMAT_VERSION, json_bytes
from jsdmcheck.storage.netcdf import netcdf_bytes, read_netcdf

VALIDATION = "validation.json"


@dataclass(frozen=True)
class SavedFit:
    folder: Path
    record: dict  # fit.json
    dataset: Dataset
    draws: Parameters
    scored: Parameters | None
    maximum: Maximum | None = None
    summary: Summary | None = None  # the sampler's is computed again from its draws

    def to_plant(self) -> Parameters:
        """What `--like` copies."""
        if self.maximum is None:
            return self.draws
        self.dataset.require_predictions()
        if species := self.record["diverging_species"]:
            raise InputError(
                f"Some estimates do not exist for {listing(species)}, so there is no truth to copy "
                "for them. Leave them out with data.species, or use the sampler."
            )
        return self.maximum.point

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
        except OSError, ValueError:
            return {}


def fit_files(
    dataset: Dataset, fit: Fit, config: Config, units: dict[str, str], key: str
) -> tuple[dict[str, bytes], dict]:
    """The draws and the data, and the record for fit.json that vouches for them."""
    assert fit.draws is not None
    survey = dataset.survey
    names = ("sites", "species", "covariates", "traits", "notes", "classes", "centre", "spread")
    data = {name: getattr(survey, name) for name in names}
    if survey.visits:
        data["visits"] = {name: value for name, value in vars(survey.visits).items() if name != "y"}
    files = {
        "posterior.nc": netcdf_bytes(dataset, fit),
        "data.json": json_bytes(data),
    }
    codings = {
        "terms": dataset.coding,
        "traits": dataset.trait_coding,
        "visits": dataset.visit_coding,
    }
    record = {
        "format_version": FORMAT_VERSION,
        "jsdmcheck": __version__,
        "converged": fit.converged,
        "n_sites": len(survey.sites),
        "n_species": len(survey.species),
        **(_of_maximum(dataset, fit, fit.maximum) if fit.maximum else _of_chains(fit, fit.draws)),
        "config": config.model_dump(include=set(Config.model_fields)),
        "units": units,
        "scaling": {
            role: {column.name: {"mean": column.mean, "sd": column.sd} for column in coding.columns}
            for role, coding in codings.items()
            if coding
        },
        "key": key,
        "checksums": {name: digest(content) for name, content in files.items()},
    }
    return files, record


def _of_chains(fit: Fit, draws: Parameters) -> dict:
    own = {name: getattr(fit, name) for name in ("capped", "max_rhat", "min_ess", "sweeps")}
    return own | {"chains": draws.shape[0], "draws": draws.shape[1]}


def _of_maximum(dataset: Dataset, fit: Fit, maximum: Maximum) -> dict:
    names = ("method", "objective", "loglik", "df", "gradient", "least_information")
    return {name: getattr(maximum, name) for name in names} | {
        "integrated_loglik": maximum.integrated,
        "starts": maximum.starts.tolist(),
        "steps": fit.sweeps,
        "diverging_species": list(compress(dataset.community.species, maximum.diverging)),
    }


def load_fit(folder: str | Path) -> SavedFit:
    """Restore the data, model and draws that `fit` wrote. The original tables are not needed."""
    folder = Path(folder)
    record = _read_record(folder)
    for name in ("data.json", "posterior.nc"):
        path = folder / name
        if not path.is_file() or digest(path.read_bytes()) != record["checksums"][name]:
            raise InputError(f"{path} is missing or damaged. Restore it, or run fit again.")
    data = json.loads((folder / "data.json").read_bytes())
    model = Config.model_validate(record["config"]).model
    arrays, fitted = read_netcdf(folder / "posterior.nc", list(model.levels))
    data |= {role: _arrays(data[role]) for role in ("covariates", "traits")}
    if visits := data.get("visits"):
        data["visits"] = VisitRecords(
            arrays["y_visit"],
            visits["names"],
            np.array(visits["site"]),
            _arrays(visits["covariates"]),
        )
    survey = Survey(y=arrays["y"], relatedness=arrays.get("relatedness"), **data)
    return SavedFit(folder, record, Dataset.build(survey, model), **fitted)


def _arrays(lists: dict[str, list]) -> dict[str, np.ndarray]:
    return {name: np.array(values) for name, values in lists.items()}


def _read_record(folder: Path) -> dict:
    path = folder / "fit.json"
    if not path.is_file():
        raise InputError(f"{folder} holds no finished fit. Give the folder that fit wrote.")
    try:
        record = json.loads(path.read_bytes())
        if (found := record["format_version"]) <= FORMAT_VERSION:
            Config.model_validate(record["config"])
            return record
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. Restore it, or run fit again.") from None
    raise InputError(f"{path} has format {found}, from a newer jsdmcheck. Upgrade to open it.")
