"""The report of `sites`."""

from collections.abc import Mapping

import pandas as pd

from jsdmcheck.checklists.comparison import Contest, Outcome
from jsdmcheck.checklists.methods import BASELINE
from jsdmcheck.config.schema import SitesConfig
from jsdmcheck.data.checklists.picture import Picture
from jsdmcheck.data.checklists.read import ChecklistSet
from jsdmcheck.report import site_figures
from jsdmcheck.report.pages import number, plural, render, series
from jsdmcheck.report.style import for_print, save, styled

MAPS_SHOWN, MAP_DPI = 12, 150
MOST_MAPS = 200


def headline(methods: pd.DataFrame, species: int) -> str:
    ranked, checklists = methods[methods["rank"].notna()], methods.iloc[0]
    size = plural(round(checklists.checklists_kept + checklists.checklists_lost), "checklist")
    start = (
        f"{plural(len(methods), 'method')} on {size} and {plural(species, 'species', 'species')}."
    )
    if len(ranked) < 2:
        return f"{start} They are not ranked" + (
            "." if len(ranked) else ": that needs sound fits, and a season under data.test."
        )
    best = ranked.iloc[0]
    flagged = f", but it has a flag for {best.species_flagged} species" * bool(best.species_flagged)
    gain = f", {number(best.improvement)}% above {BASELINE}" * bool(best.improvement > 0)
    lines = [f"{start} {best.method} ranks first by held-out AUC{gain}{flagged}."]
    ahead = series(ranked.method[ranked.improvement_lower > 0])
    behind = series(ranked.method[ranked.improvement_upper < 0])
    if best.species_scored > 1:
        lines.append(f"Clearly better than {BASELINE}: {ahead}. Clearly worse: {behind}.")
    return "\n".join(lines)


def map_name(j: int) -> str:
    return f"map-{j + 1:03}"


def map_file(job: tuple[Picture, str, list[Outcome]]) -> dict[str, bytes]:
    picture, species, outcomes = job
    with styled():
        png = save(site_figures.maps(picture, species, outcomes), dpi=MAP_DPI)
    return {f"figures/{map_name(outcomes[0].species)}.png": png}


def sites_pages(
    config: SitesConfig,
    data: ChecklistSet,
    contest: Contest,
    tables: Mapping[str, pd.DataFrame],
    maps: Mapping[str, bytes],
    **context: object,
) -> dict[str, bytes]:
    methods, scores = tables["methods"], tables["scores"]
    with styled():
        files = for_print(site_figures.sizes(methods), "figures/sizes")
        if methods["rank"].notna().any():
            files |= for_print(site_figures.improvement(methods, scores), "figures/improvement")
    detections = scores.groupby("species", sort=False).detections.first().to_numpy()
    commonest = (j for j in (-detections).argsort(kind="stable"))
    mapped = [
        (data.species[j], map_name(j)) for j in commonest if f"figures/{map_name(j)}.png" in maps
    ]
    shown = ("sizes", "improvement", *(name for _, name in mapped[:MAPS_SHOWN]))
    every = files | dict(maps)
    images = {name: every[path] for name in shown if (path := f"figures/{name}.png") in every}
    flagged = scores[scores.flag != ""].groupby(["flag", "method"], sort=False).species.agg(list)
    return files | render(
        "sites.md",
        "report",
        images,
        linked=True,
        config=config,
        data=data,
        holdout=contest.holdout,
        headline=headline(methods, len(data.species)).splitlines(),
        methods=methods.to_dict("records"),
        ranked=methods["rank"].notna().any(),
        flagged=sorted(flagged.items(), key=lambda item: item[0][0]),
        mapped=mapped,
        maps_shown=MAPS_SHOWN,
        labelled=site_figures.labelled,
        baseline=BASELINE,
        **context,
    )
