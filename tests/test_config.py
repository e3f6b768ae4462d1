import json
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st

from jsdmcheck import InputError
from jsdmcheck.config.load import load as load_file
from jsdmcheck.config.load import load_analysis, parse_settings
from jsdmcheck.config.schema import DesignStudy, json_schema

DESIGN = """design:
  n_sites: 100
  n_species: 12
  gamma:
    NO: {mean: 1e-3}
"""


def load(text, **settings):
    Path("design.yaml").write_text(text, encoding="utf-8")
    return load_file(DesignStudy, "design.yaml", settings)


def test_exponents_are_numbers_and_no_is_a_name():
    assert load(DESIGN).design.gamma == {"NO": {"mean": 0.001}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            DESIGN + "  n_site: 3\n",
            r"line 6: design.n_site is not a setting. Did you mean 'n_sites'",
        ),
        (DESIGN + "  n_sites: 3\n", r"line 6: .*'n_sites' is repeated"),
        (DESIGN + "nsim: yes\n", r"line 6: nsim: should be a valid integer, but is 'yes'"),
        (DESIGN + "  species_sd: true\n", r"line 6: design.species_sd: should be a valid number"),
        (DESIGN + "model:\n  priors: {nuu: 3}\n", r"line 7: .*Did you mean 'nu'"),
        (DESIGN + "  covariates: {NO: {men: 3}}\n", r"line 6: .*Did you mean 'mean'"),
        (DESIGN + "seed: [1\n", r"line 7: not valid YAML"),
        (DESIGN + "name: ../up\n", r"name of a folder"),
        (DESIGN + "seed: !!python/object/apply:os.getpid []\n", r"not valid YAML"),
        ("- a list\n", r"must be YAML with sections"),
        ("nsim: 3\n", r"design is required"),
    ],
)
def test_mistakes_are_named_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_set_reaches_nested_keys_lists_and_dotted_names():
    text = DESIGN + "    a.b: {mean: 1}\n  loading_sd: [1, 2]\n"
    changes = [
        "design.gamma.a.b.mean=2",
        "design.loading_sd.1=0.5",
        "model.priors=hmsc",
        "model.formula=~ NO",
    ]
    study = load(text, **parse_settings(changes))
    assert study.design.gamma["a.b"] == {"mean": 2}
    assert study.design.loading_sd == [1, 0.5]
    assert (study.model.priors.a1, study.model.priors.a2, study.model.formula) == (50, 50, "~ NO")


def test_paths_are_relative_to_the_config():
    Path("study").mkdir()
    Path("study/config.yaml").write_bytes("data: {community: données.csv}".encode("utf-16"))
    config = load_analysis("study/config.yaml", {})
    assert (Path(config.data.community), config.name) == (Path("study/données.csv"), "study")


@given(st.lists(st.sampled_from([*DESIGN.splitlines(True), *"[]{}:-&*!|'\n", " 1", "model"])))
def test_any_text_is_a_config_or_an_input_error(pieces):
    try:
        assert load("".join(pieces)).design.n_species
    except InputError as error:
        assert "design.yaml" in str(error)


@pytest.mark.parametrize("kind", ["config", "design"])
def test_the_published_schema_is_current(kind):
    published = json.loads((ROOT / "docs" / f"{kind}.schema.json").read_bytes())
    assert published == json_schema(kind) == json.loads(cli("schema", kind).stdout)
