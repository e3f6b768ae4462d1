"""What a CI system reads: junit.xml, and a short summary in markdown."""

from xml.etree import ElementTree

from jsdmcheck.harness.outcome import BASELINE, CONTROL, Outcome
from jsdmcheck.progress import printable
from jsdmcheck.report.pages import plural, render, series

JUNIT, SUMMARY = "junit.xml", "SUMMARY.md"


def outcome_lines(outcome: Outcome) -> list[str]:
    """What there is to say beyond the verdict."""
    lines = []
    if control := outcome.of(CONTROL):
        unmet = [f"{own.name}: {own.detail}" for own in control if not own.passed]
        lines.append(
            f"The negative control FAILED. {'; '.join(unmet)}."
            if unmet
            else "The negative control passes: it converged, and is OPEN as expected."
        )
    if compared := outcome.of(BASELINE):
        worse = [
            f"WORSE than the baseline: {own.name}, {own.detail}."
            for own in compared
            if not own.passed
        ]
        count = plural(len(compared), "comparison")
        lines += worse or [f"Nothing is worse than in the baseline, in {count}."]
    if outcome.unmatched:
        lines.append(f"Not compared, since only one run has them: {series(outcome.unmatched)}.")
    return lines


def outcome_files(
    outcome: Outcome, classes: list[dict], name: str, headline: str
) -> dict[str, bytes]:
    pages = render(
        "summary.md",
        "SUMMARY",
        {},
        name=name,
        outcome=outcome,
        lines=[*headline.splitlines(), *outcome_lines(outcome)],
        classes=classes,
    )
    return {SUMMARY: pages[SUMMARY], JUNIT: _junit(outcome, f"jsdmcheck.{name}")}


def _junit(outcome: Outcome, title: str) -> bytes:
    """It has a failure exactly when the command exits with 1."""
    failures = sum(not check.passed for check in outcome.checks)
    counts = {"tests": len(outcome.checks), "failures": failures, "errors": 0, "skipped": 0}
    root = ElementTree.Element("testsuites")
    suite = _element(root, "testsuite", name=title, **counts)
    for check in outcome.checks:
        case = _element(suite, "testcase", classname=f"{title}.{check.group}", name=check.name)
        if not check.passed:
            _element(case, "failure", message=check.detail)
        _element(case, "system-out").text = printable(check.detail)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _element(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
    """XML cannot hold control characters, even escaped."""
    texts = {key: printable(str(value)) for key, value in values.items()}
    return ElementTree.SubElement(parent, tag, texts)
