"""Files as people save and type them: the same result as a clean file, or a clear refusal."""

import io
import random
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jsdmcheck import InputError
from jsdmcheck.config.load import load_analysis
from jsdmcheck.data.numbers import to_number
from jsdmcheck.data.read import read_dataset
from jsdmcheck.text import read_text

CLEAN = {
    "community": "site,Bufo bufo,Éa (x),c|d\n007,1,0,2\nNA,0,0,1\nS3,4,1,0\nS10,0,0,0\nS11,1,1,0\n",
    "sites": (
        "site,temp,soil\n007,1.5,clay\nNA,-2.25,sand\nS3,1200.5,clay\nS10,4,sand\nS11,7,clay\n"
    ),
    "traits": "species,mass\nBufo bufo,1.5\nÉa (x),20\nc|d,0.25\n",
}
LONG = (
    "site,visit,date,species,count\n007,1,2020-05-01,Bufo bufo,1\n007,1,2020-05-01,c|d,1\n"
    "007,2,2020-05-09,c|d,1\nNA,1,2020-05-02,c|d,1\nS3,1,2020-05-02,Bufo bufo,4\n"
    "S3,2,2020-05-08,Éa (x),1\nS11,1,2020-05-03,Éa (x),1\nS11,1,2020-05-03,Bufo bufo,1\n"
)
MODEL = {"formula": "~ temp + soil", "trait_formula": "~ mass"}


def read(model=MODEL, data=None, **contents):
    paths = {}
    for role, content in (CLEAN | contents).items():
        paths[role] = content
        if isinstance(content, str | bytes):
            paths[role] = f"{role}.csv"
            Path(paths[role]).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(load_analysis({"data": paths | (data or {}), "model": model}, {}))


def as_frames(dataset):
    community, sites = dataset.community, dataset.survey.sites
    y = pd.DataFrame(community.y, sites, community.species).sort_index().sort_index(axis=1)
    x, t = (
        pd.DataFrame(community.x, sites, community.terms),
        pd.DataFrame(community.t, community.species),
    )
    return y, x.sort_index(), t.sort_index()


def assert_clean(dataset):
    for found, expected in zip(as_frames(dataset), as_frames(read()), strict=True):
        pd.testing.assert_frame_equal(found, expected)


def each_line(change):
    return lambda text: "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


def european(text):
    return text.replace(",", ";").replace(".", ",")


def test_the_clean_files():
    dataset = read()
    assert dataset.survey.sites == ["007", "NA", "S3", "S10", "S11"]
    assert dataset.community.species == ("Bufo bufo", "Éa (x)", "c|d")
    assert dataset.community.y[:3].tolist() == [[1, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert dataset.survey.covariates["temp"].tolist() == [1.5, -2.25, 1200.5, 4, 7]


SAVINGS = {
    "semicolon and decimal comma": european,
    "tab": lambda text: text.replace(",", "\t"),
    "tab and decimal comma": lambda text: european(text).replace(";", "\t"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "title": lambda text: "Survey of 2020\n\n" + text,
    "padded title": lambda text: "Survey of 2020,,,\n,,,\n" + text,
    "title with a comma": lambda text: "Wytham, spring\n" + text,
    "all at once": lambda text: ("Relevé;;;\r\n" + european(text)).encode("cp1252"),
    "sep line": lambda text: "sep=;\n" + european(text),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": each_line(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "trailing delimiter": each_line(lambda i, line: line + ","),
    "empty first column": each_line(lambda i, line: "," + line),
    "R's row numbers": each_line(lambda i, line: f'"{i or ""}",{line}'),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("records", [CLEAN["community"], LONG], ids=["wide", "long"])
def test_ways_of_saving_give_the_clean_result(saving, records):
    files = CLEAN | {"community": records}
    assert_clean(read(**{role: SAVINGS[saving](text) for role, text in files.items()}))


@pytest.mark.parametrize("header", ["", '""', "Site", "SITE ", "station", "Plot_ID", "name"])
def test_ways_of_heading_the_site_names(header):
    assert_clean(
        read(**{role: CLEAN[role].replace("site", header) for role in ("community", "sites")})
    )


def test_a_few_chinese_names_are_read_as_utf_8():
    text = "site,乌鸦,戴胜\ns0,1,0\ns1,0,1\ns2,1,1\n"
    Path("birds.csv").write_bytes(text.encode())
    assert read_text(Path("birds.csv"), 1000) == text


def test_r_write_table_has_no_header_cell_for_row_names():
    assert_clean(read(**{role: text.partition(",")[2] for role, text in CLEAN.items()}))


def test_headers_match_in_any_case():
    assert_clean(read(sites=CLEAN["sites"].replace("temp,soil", "Temp,SOIL")))
    assert_clean(read(community=CLEAN["community"].replace("Bufo bufo", "BUFO BUFO")))


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"site": str}, keep_default_na=False)


def test_workbooks_and_data_frames():
    with pd.ExcelWriter("survey.xlsx") as book:
        for role, text in CLEAN.items():
            frame(text).to_excel(book, sheet_name=role.title(), index=False, startrow=2, startcol=1)
            book.sheets[role.title()]["A1"] = "Survey of 2020"
    assert_clean(read(**dict.fromkeys(CLEAN, Path("survey.xlsx"))))
    assert_clean(read(**{role: frame(text) for role, text in CLEAN.items()}))
    assert_clean(read(sites=frame(CLEAN["sites"]).set_index("site")))
    with pytest.raises(InputError, match="has the sheets 'Community'"):
        read(sites=Path("survey.xlsx"), data={"sheets": {"sites": "Plots"}})


@given(st.integers(0, 1000), st.sampled_from([CLEAN["community"], LONG]))
def test_shuffling_sites_and_traits_changes_nothing(seed, records):
    def shuffled(text):
        header, *rows = text.splitlines()
        return "\n".join([header, *random.Random(seed).sample(rows, len(rows))])

    before = read(community=records).community
    after = read(
        community=records, sites=shuffled(CLEAN["sites"]), traits=shuffled(CLEAN["traits"])
    )
    for name in ("y", "x", "t", "species", "terms"):
        np.testing.assert_array_equal(getattr(after.community, name), getattr(before, name))


def test_extra_rows_and_unused_columns_are_ignored():
    noted = each_line(lambda i, line: line + (",2020-05-01,wet" if i else ",date,notes"))
    dataset = read(sites=noted(CLEAN["sites"]) + "S99,,,,\n", traits=CLEAN["traits"] + "Rana,?\n")
    assert_clean(dataset)
    assert_clean(read(community=noted(CLEAN["community"])))
    assert "'S99'" in " ".join(dataset.survey.notes)


def test_one_file_works_once_its_species_are_named():
    everything = frame(CLEAN["sites"]).merge(frame(CLEAN["community"])).to_csv(index=False)
    with pytest.raises(InputError, match=r"data\.species"):
        read(community=everything, sites=None)
    assert_clean(
        read(community=everything, sites=None, data={"species": ["Bufo bufo", "Éa (x)", "c|d"]})
    )


def test_tables_without_names_are_joined_by_position_only_on_request():
    bare = {role: each_line(lambda i, line: line.partition(",")[2])(CLEAN[role]) for role in CLEAN}
    with pytest.raises(InputError, match=r"data\.join"):
        read(sites=bare["sites"])
    with pytest.raises(InputError, match=r"data\.join"):
        read(**bare)
    with pytest.raises(InputError, match=r"data\.join"):
        read(**{role: SAVINGS["R's row numbers"](bare[role]) for role in ("community", "sites")})
    np.testing.assert_array_equal(
        read(**bare, data={"join": "position"}).community.x, read().community.x
    )
    with pytest.raises(InputError, match="needs one for each site"):
        read(sites=bare["sites"] + "3,clay\n", data={"join": "position"})


def test_long_records_take_their_sites_from_the_sites_table():
    dataset = read(community=LONG)
    assert as_frames(dataset)[0].loc["S10"].tolist() == [0, 0, 0]
    assert "Rows that repeat a site and species were combined (1 of them)." in dataset.survey.notes


def test_absent_rows_can_mean_not_surveyed():
    y = as_frames(
        read({}, {"absent_rows": "not_surveyed"}, community=LONG + "NA,1,,Bufo bufo,0\n")
    )[0]
    np.testing.assert_array_equal(y.loc["NA"], [0, 1, np.nan])


def test_long_records_without_counts_are_detections_unless_a_column_may_hold_zeros():
    assert_clean(read(community=each_line(lambda i, line: line.rpartition(",")[0])(LONG)))
    melted = LONG.replace("count", "seen") + "S10,1,,c|d,0\n"
    with pytest.raises(InputError, match="'seen' may hold the counts"):
        read(community=melted)
    assert_clean(read(community=melted, data={"count_column": "seen"}))


def test_a_long_table_can_carry_its_own_covariates():
    sites = frame(CLEAN["sites"])
    flat = sites.merge(frame(LONG), how="left").to_csv(index=False, float_format="%g")
    assert_clean(read(community=flat, sites=None))
    with pytest.raises(InputError, match="differs from row 2, of the same site"):
        read(community=flat.replace("1.5,clay,2", "1.6,clay,2"), sites=None)


def test_repeated_rows_of_a_wide_table_are_combined():
    dataset = read(community=CLEAN["community"].replace("S3,4,1,0", "S3,4,0,0\nS3,0,1,"))
    assert_clean(dataset)
    assert "combined" in " ".join(dataset.survey.notes)


@pytest.mark.parametrize("blank", ["", "NA", " "])
def test_a_blank_response_is_missing_and_not_zero(blank):
    y = read(community=CLEAN["community"].replace("NA,0,0", f"NA,{blank},0")).community.y
    assert np.argwhere(np.isnan(y)).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("role", "old", "new", "message"),
    [
        (
            "sites",
            "S11",
            "S1l",
            "'S11' is in community.csv but not in sites.csv. Did you mean 'S1l'",
        ),
        ("traits", "Bufo bufo", "Bufo buffo", "Did you mean 'Bufo buffo'"),
        ("sites", "-2.25", "", "sites.csv, row 3, column 'temp': 'NA' has no value"),
        ("sites", "4,sand", "4,NA", "row 5, column 'soil': 'S10' has no value"),
        ("traits", ",20", ",", r"row 3, column 'mass': 'Éa \(x\)' has no value"),
        ("sites", "-2.25", "2 C", "row 3, column 'temp': '2 C' is not a number"),
        ("sites", "-2.25", "1e999", "not a usable number"),
        ("sites", "-2.25", "-3.402823e+38", "not a usable number"),
        ("sites", "4,sand", "4,Sand", "'Sand' is also spelt 'sand'"),
        ("sites", "1.5,clay", "1,5,clay", "row 2: 4 cells under a header of 3"),
        ("sites", "S11,7", "S3,1,clay\nS11,7", "'S3' is also in row 4"),
        ("sites", "sand", "clay", "'soil' is constant"),
        ("sites", "temp,", "tmp,", "no column 'temp'. Did you mean 'tmp'"),
        ("sites", "S3,", '"S3,', "quotation mark"),
        ("community", "S3,4", "S3,x", "row 4, column 'Bufo bufo': 'x' is not a number"),
        ("community", "S3,4", "S3,-4", "row 4, column 'Bufo bufo': '-4' is not a count"),
        ("community", "S3,4", "S3,0.5", "'0.5' is not a count"),
        ("community", "S3,4,1,0", "S3,4,1", "row 4, .* the row ends before"),
        ("community", "c|d", "Bufo bufo", "columns 2 and 4 are both"),
        ("community", "c|d", "Total", "'Total'.* does not look like a species"),
        ("community", "S11,1,1,0", "S11,1,1,0\nTotal,6,2,3", "summary row"),
        ("community", ",0", ",", "blank cells but no zeros"),
        ("community", "S3,", ",", "row 4, column 'site': the name is blank"),
    ],
)
def test_faults_are_refused_with_their_place(role, old, new, message):
    with pytest.raises(InputError, match=message):
        read(**{role: CLEAN[role].replace(old, new)})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("S3,2", "S33,2", "'S33' is in community.csv but not in sites.csv. Did you mean 'S3'"),
        ("03,Bufo bufo", "03,bufo bufo", "also spelt 'Bufo bufo'"),
        ("03,Bufo bufo", "03,", "this count has no species"),
    ],
)
def test_faults_in_long_records(old, new, message):
    with pytest.raises(InputError, match=message):
        read(community=LONG.replace(old, new))


def test_a_transposed_table_is_recognised():
    with pytest.raises(InputError, match="transpose"):
        read(community=frame(CLEAN["community"]).set_index("site").T.to_csv(index_label="species"))


def test_constant_and_collinear_covariates_are_named():
    sites = frame(CLEAN["sites"]).assign(flat=3.5, fahrenheit=lambda table: 32 + 1.8 * table.temp)
    with pytest.raises(InputError, match="'flat' is constant"):
        read({"formula": "~ temp + flat"}, sites=sites)
    with pytest.raises(InputError, match="'fahrenheit' is exactly collinear with 'temp',"):
        read({"formula": "~ temp + soil + fahrenheit"}, sites=sites)


def test_a_number_that_reads_two_ways_needs_the_decimal_mark():
    traits = "species;mass\nBufo bufo;1,500\nÉa (x);20\nc|d;2,250\n"
    with pytest.raises(InputError, match=r"'1,500' can be read two ways\. Set data\.decimal"):
        read(traits=traits)
    for mark, first in ((",", 1.5), (".", 1500)):
        assert (
            read({"trait_formula": "~ mass"}, {"decimal": mark}, traits=traits).survey.traits[
                "mass"
            ][0]
            == first
        )


@given(st.floats(-1e9, 1e9), st.sampled_from(["", ",", " ", "'"]))
def test_grouped_numbers_in_either_locale(value, group):
    text = f"{value:,.2f}".replace(",", group)
    assert (
        to_number(text, ".") == to_number(text.translate({44: 46, 46: 44}), ",") == round(value, 2)
    )


def test_oversized_empty_and_absent_files():
    with Path("huge.csv").open("wb") as file:
        file.truncate(300_000_000)
    cases = [
        (Path("huge.csv"), "limit is 200 MB"),
        ("", "needs a header"),
        (Path("site.csv"), "no file"),
    ]
    for source, message in cases:
        with pytest.raises(InputError, match=message):
            read(sites=source)


def test_species_may_be_coded_as_numbers():
    dataset = read({}, community="site,species\n007,101\nNA,102\nS3,101\n", traits=None)
    assert dataset.community.species == ("101", "102")
