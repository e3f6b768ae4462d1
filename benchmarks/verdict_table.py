"""The table of bundled designs in docs/designs.md, from their recorded verdicts."""

import json
import re
from pathlib import Path

import yaml

from jsdmcheck.config.load import DESIGNS, bundled_designs

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "designs.md"
HEADER = "| Design | What it is | Verdict | Failed | Weak |\n|---|---|---|---|---|\n"


def row(name):
    found = json.loads((ROOT / "results" / name / "verdict.json").read_text("utf-8"))
    about = yaml.safe_load((DESIGNS / f"{name}.yaml").read_text("utf-8"))["description"]
    failed = [key for key, own in found.get("classes", {}).items() if own["status"] == "failed"]
    failed += [key for key, own in found.get("methods", {}).items() if own["verdict"] == "OPEN"]
    verdict = f"{found['verdict']}, {found['passed_rows']}/{found['interpreted_rows']}"
    cells = about, verdict, ", ".join(failed), ", ".join(found["weak"])
    return f"| [`{name}`](../results/{name}/VALIDATION.md) | {' | '.join(cells)} |\n"


def table():
    return HEADER + "".join(map(row, sorted(bundled_designs(), key=lambda own: own != "default")))


def record():
    page = re.sub(rf"{re.escape(HEADER)}(\|.*\n)*", lambda _: table(), PAGE.read_text("utf-8"))
    PAGE.write_text(page, encoding="utf-8")
