"""A fit's report.md and report.html."""

from collections.abc import Mapping

from jsdmcheck.analysis.estimates import Estimated
from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.maximum import MaximumFindings
from jsdmcheck.config.schema import Config
from jsdmcheck.report import maximum, sampled
from jsdmcheck.report.figures import FIGURES
from jsdmcheck.report.pages import render
from jsdmcheck.report.summaries import counts, most_telling, pairs_by
from jsdmcheck.report.terms import Wording


def headline(record: dict) -> str:
    return (maximum if "loglik" in record else sampled).headline(record)


def report_pages(
    findings: Estimated, record: dict, files: Mapping[str, bytes], validation: dict | None
) -> dict[str, bytes]:
    """`files` holds the PNG figures, among others."""
    if isinstance(findings, MaximumFindings):
        template, own = "maximum.md", maximum.context(findings)
    else:
        assert isinstance(findings, Findings)
        template, own = "fit.md", sampled.context(findings)
    pairs = findings.of("latcor")
    return render(
        template,
        "report",
        {name: files[path] for name in FIGURES if (path := f"figures/{name}.png") in files},
        linked=True,
        record=record,
        config=Config.model_validate(record["config"]),
        headline=headline(record),
        validation=validation,
        notes=findings.dataset.notes,
        area=findings.dataset.typical_area,
        words=Wording.of(findings.dataset, record),
        variance=[row for row in findings.variance.to_dict("records") if not row["species"]],
        pairs=counts(pairs) | {"top": most_telling(pairs[pairs.supported])},
        levels=pairs_by(findings.of("levelcor"), ["level"]),
        ordinations=findings.ordinations,
        **own,
    )
