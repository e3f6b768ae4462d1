"""The models that compare is given, checked to be of the same records."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from jsdmcheck.analysis.folds import Candidate
from jsdmcheck.analysis.selection import covariate_subsets
from jsdmcheck.config.load import Settings, Source, load_analysis
from jsdmcheck.config.schema import Analysis
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.read import describe, read_dataset
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.model.families import Tweedie
from jsdmcheck.progress import note

MOST_MODELS = 2000


def load_analyses(
    configs: Sequence[Source], options: Mapping[str, Sequence], settings: Settings
) -> list[Analysis]:
    """Each config with each combination of the options."""
    if not configs:
        raise InputError("Give at least one config to compare.")
    varied = {key: values for key, values in options.items() if values}
    _require_few(len(configs) * np.prod([len(own) for own in varied.values()], dtype=float))
    return [
        load_analysis(config, {**settings, **dict(zip(varied, values, strict=True))})
        for config, *values in product(configs, *varied.values())
    ]


def read_candidates(analyses: list[Analysis], group: str | None, subsets: bool) -> list[Candidate]:
    datasets = [read_dataset(analysis, group) for analysis in analyses]
    candidates: list[Candidate] = []
    for number, (analysis, dataset) in enumerate(zip(analyses, datasets, strict=True), 1):
        if _records(dataset) != _records(datasets[0]):
            raise InputError(
                f"Model {number} and model 1 have different records, so their scores cannot be "
                "compared. They need the same sites and species, in one order, and families that "
                "read them alike: the density of a measurement is not the probability of a count. "
                "Either all have model.detection, or none."
            )
        for own in covariate_subsets(dataset) if subsets else [dataset]:
            candidates.append(
                Candidate(f"{analysis.name} {len(candidates) + 1}", own, analysis.sampler)
            )
        _require_few(len(candidates))
    note(describe(datasets[0]))
    return candidates


def _require_few(count: float) -> None:
    if count > MOST_MODELS:
        raise InputError(
            f"That makes more than the {MOST_MODELS:,} models that one comparison takes."
        )


def _records(dataset: Dataset) -> str:
    """A density and a probability are not on one scale, even when they are of the same numbers."""
    survey, families = dataset.survey, dataset.community.columns.families
    measure = [(family.occurs, isinstance(family, Tweedie)) for family in families]
    y = np.nan_to_num(survey.y, nan=np.inf)
    return content_digest(
        survey.sites, survey.species, y, measure, survey.visits and survey.visits.y
    )
