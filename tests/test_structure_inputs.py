"""Trees, levels, coordinates and visits, as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_inputs import CLEAN, LONG, read

from jsdmcheck import InputError
from jsdmcheck.data.trees import read_tree
from jsdmcheck.simulator.trees import pure_birth

TREE = "((Bufo_bufo:1,'Éa (x)':1):3,'c|d':4);\n"
NEXUS = """#NEXUS
begin trees;
  translate 1 Bufo_bufo, 2 'Éa (x)', 3 'c|d';
  tree one = [&R] ((1:1,2:1):3,3:4);
  tree two = ((1:1,3:1):3,2:4);
end;
"""
RELATED = [[1, 0.75, 0], [0.75, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (TREE, "that in"),
        (TREE.rstrip(";\n"), "that in"),
        (TREE.replace(",", ",\r\n  ").encode("utf-16"), "that in"),
        (TREE.encode("cp1252"), "that in"),
        ("('c|d':4e0,(('Éa (x)':1)90:0,'bufo bufo':1[&x=1])0.99:3)root:7;", "that in"),
        ("(((Bufo_bufo:1,'Éa (x)':1,Rana:1):3,'c|d':4):5,Homo:9);", "pruned from 5 tips"),
        (NEXUS, "the first of those"),
    ],
)
def test_a_tree_is_matched_and_pruned(content, note):
    dataset = read(tree=content)
    np.testing.assert_allclose(dataset.community.relatedness, RELATED)
    assert note in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            TREE.replace("Bufo_bufo", "Bufo_buffo"),
            "'Bufo bufo' is not in.*Did you mean 'Bufo_buffo'",
        ),
        (TREE.replace(":3", ""), "branch lengths are missing"),
        (TREE.replace(":3", ":-3"), "missing or negative"),
        (TREE[1:], "not a readable Newick tree"),
        (TREE.replace("'c|d'", "Bufo_bufo:4,'c|d'"), "a name of its own"),
        ("(Bufo_bufo:1,'Éa (x)':1,'c|d':1);", "leave the phylogeny out"),
    ],
)
def test_a_doubtful_tree_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(tree=content)


@given(st.integers(3, 40))
def test_a_planted_tree_reads_back_as_its_correlation(tmp_path_factory, count):
    names, path = [f"sp{j}" for j in range(count)], tmp_path_factory.getbasetemp() / "tree.nwk"
    planted = pure_birth(names, np.random.default_rng(count))
    path.write_text(planted.newick)
    np.testing.assert_allclose(read_tree(path, names)[0], planted.relatedness, atol=1e-8)


def test_taxonomy_is_a_tree_with_equal_branches():
    traits = "species,class,family\nBufo bufo,A,f\nÉa (x),A,f\nc|d,A,g\n"
    found = read({}, {"taxonomy": ["class", "family"]}, traits=traits).community.relatedness
    np.testing.assert_allclose(found, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    with pytest.raises(InputError, match="from the widest rank down"):
        read({}, {"taxonomy": ["family", "class"]}, traits=traits)


def levels_of(levels, header, *rows):
    names = ["007", "NA", "S3", "S10", "S11"]
    sites = "\n".join([f"site,{header}", *map(",".join, zip(names, rows, strict=True))])
    return read({"levels": levels}, sites=sites).community.levels


def test_plots_may_be_numbered_afresh_within_each_region():
    rows = "region,plot", "a,1", "a,1", "a,2", "b,1", "b,1"
    nested = levels_of({"region": None, "plot": {"within": "region"}}, *rows)
    assert nested[1].unit_of.tolist() == [0, 0, 1, 2, 2]
    assert levels_of(["region", "plot"], *rows)[1].unit_of.tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("aaaaa", "only one unit"), ("abcde", "repeats the site level"), ([*"aab", "", "b"], "S10")],
)
def test_a_level_that_says_nothing_or_has_a_gap_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        levels_of(["plot"], "plot", *rows)


def test_repeated_and_nearly_repeated_coordinates_are_one_place():
    rows = "x,y", "0,0", "0,0", "3000,4000", "3000.001,4000", "1500,0"
    (level,) = levels_of({"space": {"coordinates": ["x", "y"]}}, *rows)
    assert level.unit_of.tolist() == [0, 0, 2, 2, 1]
    assert level.space.extent == pytest.approx(5000)


@pytest.mark.parametrize("order", [["Longitude", "Latitude"], ["Latitude", "Longitude"]])
def test_degrees_become_km_even_across_the_date_line(order):
    rows = "Longitude,Latitude", "179.5,60", "-179.5,60", "179.5,61", "179.5,60", "179.5,60"
    (level,) = levels_of({"space": {"coordinates": order}}, *rows)
    first, east, north = level.space.points[level.unit_of[:3]]
    assert np.linalg.norm([east - first, north - first], axis=1) == pytest.approx(
        [55.6, 111.2], abs=0.05
    )


def test_metres_under_the_name_of_degrees_are_refused():
    with pytest.raises(InputError, match="not in degrees"):
        levels_of({"space": {"coordinates": ["lon", "lat"]}}, "lon,lat", *["280000,4868400"] * 5)


def test_dates_are_days():
    days = "2024-02-28", "2024-03-01", "2024-03-01", "2024-03-09", "2024-02-28"
    (level,) = levels_of({"time": {"coordinates": ["date"]}}, "date", *days)
    assert (level.space.extent, level.sizes.tolist()) == (10, [2, 2, 1])


VISITS = "site,visit,wind\n007,1,3\n007,2,1\nNA,1,0\nS3,1,2\nS3,2,5\nS10,1,1\nS10,2,4\nS11,1,2\n"
BY_VISIT = (
    "site,visit,wind,Bufo bufo,c|d,Éa (x)\nS3,2,5,0,0,1\n007,1,3,1,1,0\n007,2,1,0,1,0\n"
    "NA,1,0,0,1,0\nS3,1,2,4,0,0\nS10,1,1,0,0,0\nS10,2,4,0,0,0\nS11,1,2,1,0,1\n"
)
DETECTION = {"detection": "~ wind"}


def test_long_and_wide_visits_are_the_same_histories():
    long = read(DETECTION, community=LONG, visits=VISITS)
    for dataset in (long, read(DETECTION, community=BY_VISIT)):
        visits = dataset.community.visits
        assert visits.y[:, 0].tolist() == [1, 0, 0, 1, 0, 0, 0, 1]
        assert visits.y.sum(axis=0).tolist() == [3, 3, 2]
        assert [dataset.survey.sites[i] for i in visits.site[[0, 2, 6]]] == ["007", "NA", "S10"]
        np.testing.assert_allclose(visits.x, long.community.visits.x)
        assert dataset.survey.visits.covariates["wind"].tolist() == [3, 1, 0, 2, 5, 1, 4, 2]


@pytest.mark.parametrize(
    ("model", "tables", "message"),
    [
        ({"detection": "~ 1"}, {"community": LONG}, "a visit that found nothing has no row"),
        (DETECTION, {"community": LONG, "visits": VISITS.replace("S3,2,5\n", "")}, "S3, visit 2"),
        (DETECTION, {"community": LONG, "visits": VISITS + "S9,1,1\n"}, "no such site"),
        (DETECTION, {"community": LONG, "visits": VISITS + "S3,1,1\n"}, "one row"),
        (DETECTION, {"community": CLEAN["community"]}, "needs a column of visits"),
        (DETECTION | {"family": "poisson"}, {"community": BY_VISIT}, "only to the probit"),
    ],
)
def test_visits_that_cannot_be_trusted_are_refused(model, tables, message):
    with pytest.raises(InputError, match=message):
        read(model, **tables)
