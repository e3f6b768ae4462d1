import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import cli

import jsdmcheck


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_tutorial_runs():
    commands = [line for block in blocks("tutorial.md", "sh") for line in block.splitlines()]
    assert len(commands) >= 6
    for command in commands:
        program, *arguments = shlex.split(command)
        done = cli(*arguments)
        assert (program, done.exit_code) == ("jsdmcheck", 0), done.output
    assert "**Certified** at this design" in Path("runs/birds/fit/report.md").read_text("utf-8")
    for script in blocks("tutorial.md", "python"):
        exec(script, {})


@pytest.mark.parametrize(
    ("page", "configs", "claims"),
    [
        (
            "ordination.md",
            ["ants/ordination.yaml", "ants/traits.yaml"],
            {
                "families": "negative_binomial",
                "covariates": "~ canopy + litter",
                "test": "hairiness",
            },
        ),
        (
            "predictors.md",
            ["spiders/axes.yaml"],
            {"ranks": "2 constrained", "kinds": "2 concurrent"},
        ),
    ],
)
def test_the_ordination_pages_run_and_the_stated_models_win(page, configs, claims, no_figures):
    first, *commands = (
        shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()
    )
    assert cli(*first).exit_code == 0
    for path, text in zip(configs, blocks(page, "yaml"), strict=True):
        Path(path).write_text(text, encoding="utf-8")
    for arguments in commands:
        done = cli(*arguments, "--set", "model.starts=1", "--jobs", 1)
        assert done.exit_code == 0, done.output
        assert claims.pop(arguments[-1], "") in done.stdout.splitlines()[0]
    assert not claims
    for script in blocks(page, "python"):
        exec(script, {})


def test_the_commands_on_associations_run(no_figures):
    for line in (line for block in blocks("associations.md", "sh") for line in block.splitlines()):
        smaller = ["--set", "design.n_species=6", "--set", "design.n_sites=60"] * (
            "simulate" in line
        )
        done = cli(*shlex.split(line)[1:], *smaller)
        assert done.exit_code == 0, done.output


def test_the_page_on_checklists_runs():
    smaller = {"simulate": ["design.n_checklists=300", "design.n_species=2"], "sites": []}
    for line in (line for block in blocks("checklists.md", "sh") for line in block.splitlines()):
        _, command, *arguments = shlex.split(line, comments=True)
        settings = smaller.get(command, ["design.n_checklists=100", "nsim=1"])
        done = cli(command, *arguments, *(f"--set={own}" for own in settings))
        assert done.exit_code == (command == "recover"), done.output
    assert Path("runs/checklists/sites/figures/map-001.png").exists()
    Path("ebird.yaml").write_text(blocks("checklists.md", "yaml")[0], encoding="utf-8")
    assert "There is no file" in cli("sites", "ebird.yaml").stderr


def test_the_example_designs_run():
    Path("planned.csv").write_text("site,depth,soil\na,1,clay\nb,2,sand\nc,5,clay\nd,3,sand\n")
    for number, design in enumerate(blocks("designs.md", "yaml")):
        Path(f"{number}.yaml").write_text(design, encoding="utf-8")
        assert cli("simulate", f"{number}.yaml").exit_code == 0


def test_the_example_plugin_recovers_the_averaged_responses(plugins):
    settings = {"classes": ["popavg"], "design.n_sites": 400}
    result = jsdmcheck.recover(engine="example", settings=settings, nsim=20, jobs=1)
    assert result.classes.status.tolist() == ["certified"]


def test_every_bundled_design_has_its_verdict_in_the_docs():
    table = runpy.run_path(ROOT / "benchmarks" / "verdict_table.py")["table"]()
    assert table in (ROOT / "docs" / "designs.md").read_text(encoding="utf-8")


def test_help_loads_no_numerical_library():
    script = "import sys, jsdmcheck.cli; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
