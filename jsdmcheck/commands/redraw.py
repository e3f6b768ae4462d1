"""The report and figures again, from a saved fit."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from jsdmcheck.analysis.estimates import Estimated
from jsdmcheck.analysis.findings import analyse
from jsdmcheck.analysis.maximum import analyse_maximum
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose
from jsdmcheck.report.figures import FIGURE_FILES, figure_files
from jsdmcheck.report.fit import report_pages
from jsdmcheck.storage.fits import VALIDATION, SavedFit, load_fit
from jsdmcheck.storage.folder import claim
from jsdmcheck.storage.formats import json_bytes

PAGES = ("report.md", "report.html")


def redraw(
    fit: str | Path,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Path:
    """Draw a fit's figures and write its report, in its own folder unless `out` is given."""
    saved = load_fit(fit)
    path = saved.folder if out is None else Path(out)
    names = (*PAGES, *FIGURE_FILES)
    with verbose(not quiet), claim(path, "fit", saved.record["key"], names, overwrite) as folder:
        findings = findings_of(saved, jobs)
        figures = figure_files(findings, saved.record)
        pages = report_pages(findings, saved.record, figures, saved.validation())
        folder.publish(figures | pages, complete=folder.held.key != folder.key)
    return path


def mark(saved: SavedFit, verdict: dict, jobs: int) -> None:
    """Put the verdict of `recover --like` into the fit's report."""
    validation = verdict | {"fit": saved.record["key"]}
    with claim(saved.folder, "fit", saved.record["key"], (*PAGES, VALIDATION), False) as folder:
        paths = {name: saved.folder / name for name in FIGURE_FILES}
        figures = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
        pages = report_pages(findings_of(saved, jobs), saved.record, figures, validation)
        folder.publish({VALIDATION: json_bytes(validation)} | pages, complete=False)


def findings_of(saved: SavedFit, jobs: int | None) -> Estimated:
    dataset, seed = saved.dataset, saved.config.seed
    with threadpool_limits(1):
        if saved.maximum and saved.summary:
            return analyse_maximum(
                dataset, saved.maximum, saved.summary, saved.record["converged"], seed
            )
        return analyse(dataset, saved.draws, saved.scored, seed, cores(jobs), saved.summary)
