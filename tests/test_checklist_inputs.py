"""Checklists as people bring them: plain tables, eBird's files, grids and GeoTIFFs."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.warp import transform

from jsdmcheck import InputError
from jsdmcheck.config.load import load
from jsdmcheck.config.schema import SitesConfig
from jsdmcheck.data.checklists.read import read_checklists

PLAIN = """checklist,locality,observer,latitude,longitude,date,start,height,wren,robin
c1,pond,ann,51.5,-0.12,2020-05-01,06:30,10.5,1,0
c2,pond,bob,51.5,-0.12,2020-05-13,18:00,10.5,0,3
c3,wood,ann,51.6,-0.14,2020-05-20,07:15,80,X,
c10,hill,ann,51.7,-0.2,2020-06-02,12:00,150,0,0
c11,hill,cat,51.7,-0.2,2021-05-02,05:45,150,1,1
"""
MODEL = {"formula": "~ height", "detection": "~ start + day_of_year"}


def read(model=MODEL, **data):
    config = load(SitesConfig, {"data": data, "model": model}, {})
    return read_checklists(config.data, config.model)


def plain(text=PLAIN, model=MODEL, **data):
    Path("lists.csv").write_text(text, encoding="utf-8")
    return read(
        model, **{"checklists": "lists.csv", "species": ["wren", "robin"], "test": 2021} | data
    )


def assert_same(first, second):
    assert (first.names, first.species) == (second.names, second.species)
    for own, other in ((first.train, second.train), (first.test, second.test)):
        for name, values in vars(own).items():
            np.testing.assert_allclose(values, getattr(other, name), err_msg=name)


def test_a_plain_table():
    found = plain()
    assert found.names == ["c1", "c2", "c3", "c10"]
    np.testing.assert_array_equal(found.train.y, [[1, 0], [0, 1], [1, np.nan], [0, 0]])
    assert found.variables["start"].tolist() == [6.5, 18, 7.25, 12]
    assert found.variables["day_of_year"].tolist() == [122, 134, 141, 154]
    assert (found.train.locality.tolist(), found.train.observer.tolist()) == (
        [0, 0, 1, 2],
        [0, 1, 0, 0],
    )
    heights = np.array([10.5, 10.5, 80, 150])
    assert found.test.x[0, 1] == pytest.approx((150 - heights.mean()) / heights.std(ddof=1))


def dated(form):
    table = pd.read_csv(io.StringIO(PLAIN), dtype=str, keep_default_na=False)
    return table.assign(date=pd.to_datetime(table.date).dt.strftime(form)).to_csv(index=False)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(PLAIN.splitlines()[:1] + PLAIN.splitlines()[:0:-1]),
        "Survey of 2020\n\n" + PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("latitude,longitude,date", "Lat,Lon,Observation Date"),
        PLAIN.replace("18:00", "6:00 PM").replace("12:00", "12:00 pm").replace("06:30", "6:30:00"),
        PLAIN.replace("-0.2,", "359.8,"),
        *map(
            dated, ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%Y-%m-%dT00:00:00", "%Y%m%d"]
        ),
    ],
)
def test_other_ways_to_write_it_read_the_same(text):
    assert_same(plain(text), plain())


def test_long_tables_and_a_table_of_localities_read_the_same():
    clean = plain(PLAIN.replace("X,\n", "X,0\n"))
    wide = pd.read_csv("lists.csv", dtype=str)
    long = wide.melt(list(wide.columns[:-2]), var_name="species", value_name="count")
    common = {"species": ["wren", "robin"], "test": 2021}
    assert_same(read(checklists=long, **common), clean)
    seen = long[long["count"] != "0"]
    events, places = wide.iloc[:, [0, 1, 2, 5, 6]], wide.iloc[:, [1, 3, 4, 7]].drop_duplicates()
    observations = seen[["checklist", "species", "count"]]
    assert_same(
        read(checklists=events, observations=observations, locations=places[::-1], **common), clean
    )
    with pytest.raises(InputError, match="lists only detections"):
        read(checklists=seen, **common)


def test_a_season_may_cross_new_year():
    text = PLAIN.replace("2020-05-0", "2019-12-2").replace("-05-", "-01-")
    found = plain(text, train="2019-11-01 to 2020-06-30")
    assert found.variables["day_of_year"].tolist() == [355, 378, 385, 519]
    assert len(set(found.train.season)) == 1
    assert len(set(plain(text, train=[2019, 2020]).train.season)) == 2
    with pytest.raises(InputError, match="run through New Year"):
        plain(text)
    # January counts alike in a season that began in December, and in one that did not.
    seasons = {"train": "2020-01-01 to 2020-06-30", "test": "2020-12-01 to 2021-06-30"}
    found = plain(
        text.replace("2021-01-02", "2021-01-13"), {"detection": "~ day_of_year"}, **seasons
    )
    assert found.test.w[0, 1] == found.train.w[0, 1]


def test_what_is_left_out_is_counted():
    model = {"detection": "~ start"}
    found = plain(
        PLAIN.replace("18:00", ""), model, incomplete="drop", at_most={"height": 100}, test=[]
    )
    assert found.names == ["c1", "c3"]
    assert found.notes == [
        "Checklists with a height above 100, left out: 2.",
        "Checklists without a start, left out: 1.",
        "Read: locality from 'locality', observer from 'observer', date from 'date'.",
        "Blank cells of species, taken as not looked for: 1.",
    ]
    assert plain(model={}, only={"observer": "Ann"}, test=[]).names == ["c1", "c3", "c10"]
    flagged = "\n".join(
        map(",".join, zip(PLAIN.splitlines(), ["all species reported", *"10111"], strict=True))
    )
    assert plain(flagged, {}).names == ["c1", "c3", "c10"]
    region = {"latitude": [51.55, 52], "longitude": [170, -0.15]}
    assert plain(model={}, region=region).names == ["c10"]


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (PLAIN.replace("18:00", ""), {}, "row 3, column 'start'.*data.incomplete"),
        (PLAIN.replace("18:00", "dusk"), {}, "row 3, column 'start'.*not a time"),
        (PLAIN.replace("51.6", "516"), {}, "row 4, column 'latitude'.*swapped"),
        (PLAIN.replace("c3", "c2"), {}, "also in row 3"),
        (PLAIN.replace("c2,pond", "c2,Pond"), {}, "also spelt"),
        (PLAIN.replace("2020-05-20", "2020-05-32"), {}, "row 4.*cannot be read as a date"),
        (dated("%d/%m/%Y").replace("13/", "3/").replace("20/", "4/"), {}, "two ways"),
        (PLAIN.replace("latitude", "north"), {}, "no column 'latitude'"),
        (PLAIN.replace("date", "when"), {"test": []}, "dates"),
        (PLAIN.replace("wood", "pond"), {}, "row 4, column 'locality'.*7.5 km from the centre"),
        (PLAIN.replace("51.6,-0.14", "0,0"), {}, "such as 'c3', are at latitude 0"),
        (PLAIN, {"only": {"observer": ["anne", "bob"]}}, "Did you mean 'ann'"),
        (PLAIN, {"observer_column": "who"}, "no column 'who'"),
        (PLAIN, {"species": None}, "under data.species"),
        (PLAIN, {"test": 2019}, "No checklist is in the season 2019"),
        (PLAIN, {"test": [2020, 2021]}, "none is left to fit"),
        (PLAIN, {"train": "2020-05-01 to 2021-05-01", "test": 2021}, "both hold"),
        (PLAIN, {"train": "May"}, "a season is a year"),
    ],
)
def test_bad_checklists_are_refused_with_the_cause(text, data, message):
    with pytest.raises(InputError, match=message):
        plain(text, **data)


EVENTS = [
    # event, group, complete, protocol, distance, date
    ("S10", "G1", 1, "Traveling", 2.0, "2020-05-01"),
    ("S9", "G1", 1, "Traveling", 1.0, "2020-05-01"),
    ("S11", "", 1, "Stationary", "", "2020-05-02"),
    ("S12", "", 0, "Traveling", 3.0, "2020-05-03"),
    ("S13", "", 1, "Traveling", 4.0, "2020-05-04"),
    ("S14", "", 1, "Traveling", 5.0, "2019-05-04"),
]
OBSERVATIONS = [
    ("S10", "species", "Mallard", "Anas platyrhynchos", "X"),
    ("S11", "issf", "Dark-eyed Junco", "Junco hyemalis", 2),
    ("S11", "species", "Dark-eyed Junco", "Junco hyemalis", 1),
    ("S12", "species", "Osprey", "Pandion haliaetus", 1),
    ("S13", "spuh", "duck sp.", "Anatinae sp.", 9),
    ("S13", "slash", "Mallard/Gadwall", "Anas/Mareca", 1),
    ("S13", "hybrid", "Mallard x Gadwall (hybrid)", "Anas x Mareca", 1),
    ("S14", "species", "Osprey", "Pandion haliaetus", 1),
    ("S99", "species", "Mallard", "Anas platyrhynchos", 1),
]


def write_ebird(protocol="PROTOCOL NAME", end="\t\n"):
    header = ["SAMPLING EVENT IDENTIFIER", "GROUP IDENTIFIER", "ALL SPECIES REPORTED", protocol]
    events = pd.DataFrame(EVENTS, columns=[*header, "EFFORT DISTANCE KM", "OBSERVATION DATE"])
    events.insert(0, "LOCALITY", 'The "Big Pond')
    events = events.assign(
        LATITUDE=44.5, LONGITUDE=-123.2, **{"LOCALITY ID": "L1", "OBSERVER ID": "o"}
    )
    names = [header[0], "CATEGORY", "COMMON NAME", "SCIENTIFIC NAME", "OBSERVATION COUNT"]
    lost = events.iloc[[4]].assign(**{header[0]: "S99"})
    observations = pd.DataFrame(OBSERVATIONS, columns=names).merge(pd.concat([events, lost]))
    for name, table in (("sampling.txt", events), ("ebd.txt", observations)):
        rows = [table.columns, *table.astype(str).to_numpy()]
        Path(name).write_text("".join("\t".join(row) + end for row in rows), newline="")


def ebird(**data):
    files = {"checklists": "sampling.txt", "observations": "ebd.txt", "train": 2020}
    return read({"detection": "~ effort_distance_km"}, **files | data)


@pytest.mark.parametrize(
    ("protocol", "end"), [("PROTOCOL NAME", "\t\n"), ("PROTOCOL TYPE", "\r\n")]
)
def test_ebird_is_merged_rolled_up_and_zero_filled(protocol, end, monkeypatch):
    monkeypatch.setattr("jsdmcheck.data.checklists.ebird.ROWS_AT_ONCE", 2)
    write_ebird(protocol, end)
    found = ebird()
    assert (found.names, found.species) == (["G1", "S11", "S13"], ["Dark-eyed Junco", "Mallard"])
    assert found.train.y.tolist() == [[0, 1], [1, 0], [0, 0]]
    assert found.variables["effort_distance_km"].tolist() == [1, 0, 4]
    assert "left out: 1, the first in row 10." in " ".join(found.notes)
    assert "CHECK: 25% of the checklists lie beyond" in " ".join(found.notes)
    Path("ebd.txt.gz").write_bytes(gzip.compress(Path("ebd.txt").read_bytes()))
    one = ebird(observations="ebd.txt.gz", species=["Anas platyrhynchos"])
    assert one.train.y.tolist() == [[1], [0], [0]]


def test_a_table_that_auk_has_zero_filled():
    header = "checklist_id sampling_event_identifier latitude longitude protocol_type"
    header += " effort_distance_km scientific_name observation_count species_observed"
    rows = [header.replace(" ", "\t")]
    rows += [
        "S1\tS1\t1.3\t103\tStationary\tNA\tAlcedo\tX\tTRUE",
        "S2\tS2\t1.4\t103\tTraveling\t2\tAlcedo\t0\tFALSE",
    ]
    Path("auk.txt").write_text("\n".join(rows))
    found = read({"detection": "~ effort_distance_km"}, checklists="auk.txt")
    assert (found.train.y.tolist(), found.variables["effort_distance_km"].tolist()) == (
        [[1], [0]],
        [0, 2],
    )


def test_bad_ebird_files_are_refused():
    write_ebird()
    with pytest.raises(InputError, match=r"no 'Malard'.*Did you mean 'Mallard'"):
        ebird(species=["Malard"])
    with pytest.raises(InputError, match="holds observations"):
        ebird(checklists="ebd.txt", observations="sampling.txt")
    with pytest.raises(InputError, match=r"data.observations"):
        ebird(observations=None)
    Path("saved.csv").write_text(
        Path("sampling.txt").read_text().replace("\t", ",").replace('"', "")
    )
    with pytest.raises(InputError, match="saved in another form"):
        ebird(checklists="saved.csv")
    Path("ebd.txt").write_bytes(Path("ebd.txt").read_bytes()[:-70])
    with pytest.raises(InputError, match=r"row 10.*cut short"):
        ebird()


def test_the_singapore_files_give_their_checklists(reference_data):
    folder = reference_data / "ebird-singapore"
    found = read({}, checklists=folder / "sampling.txt", observations=folder / "ebd.txt")
    assert len(found.names) == 706
    theirs = pd.read_csv(folder / "checklists.csv", index_col="checklist_id").loc[found.names]
    np.testing.assert_array_equal(found.train.y, theirs.filter(like="kingfisher"))
    np.testing.assert_array_equal(found.train.latitude, theirs.latitude)
    np.testing.assert_array_equal(found.train.observer, pd.factorize(theirs.observer_id)[0])
    np.testing.assert_array_equal(found.train.locality, pd.factorize(theirs.locality_id)[0])


WITHOUT_HEIGHT = PLAIN.replace("height", "unused")


def test_habitat_is_that_of_the_grid_cell_under_each_checklist():
    east, north = np.meshgrid(np.arange(-30, 0) / 100, 51.4 + np.arange(8) / 20)
    grid = pd.DataFrame({"lat": north.ravel(), "lon": east.ravel()})
    grid["height"] = 1000 * grid.lat + 100 * grid.lon
    found = plain(WITHOUT_HEIGHT, habitat=grid.sample(frac=1, random_state=1))
    np.testing.assert_allclose(found.variables["height"], [51488, 51488, 51586, 51680])
    picture = found.picture
    assert picture.covered.all()
    drawn = picture.x[:, 1] * found.coding.columns[1].sd + found.coding.columns[1].mean
    assert 51488 <= drawn.min() + 1e-6 < drawn.max() - 1e-6 <= 51680
    np.testing.assert_allclose(drawn, picture.centres[picture.surveyed] @ [100, 1000], atol=26)
    with pytest.raises(InputError, match=r"2 of 5 checklists, such as 'c10'.*no value"):
        plain(WITHOUT_HEIGHT, habitat=grid[grid.lat < 51.62])
    with pytest.raises(InputError, match="grid is in 'x', 'y'"):
        plain(WITHOUT_HEIGHT, habitat=grid.rename(columns={"lon": "x", "lat": "y"}))
    with pytest.raises(InputError, match="in the same units"):
        plain(habitat=grid)
    unplaced = plain(habitat=grid.rename(columns={"lon": "x", "lat": "y"}))
    assert (unplaced.picture, "Check the units" in unplaced.notes[-1]) == (None, True)


def test_habitat_from_a_projected_geotiff(monkeypatch):
    monkeypatch.setattr("jsdmcheck.data.checklists.habitat.TILE", 16)
    cells = np.arange(400 * 300, dtype=np.int32).reshape(400, 300)
    shape = {"height": 400, "width": 300, "count": 1, "dtype": "int32", "nodata": -1}
    place = {"crs": "EPSG:32630", "transform": rasterio.Affine(100, 0, 680_000, 0, -100, 5_740_000)}
    x, y = np.array(transform("EPSG:4326", "EPSG:32630", [-0.12, -0.14, -0.2], [51.5, 51.6, 51.7]))
    rows, columns = ((5_740_000 - y) // 100).astype(int), ((x - 680_000) // 100).astype(int)

    def write():
        with rasterio.open("Height.tif", "w", driver="GTiff", **shape, **place) as raster:
            raster.write(cells, 1)
            raster.scales = [0.5]

    write()
    found = plain(WITHOUT_HEIGHT, habitat="Height.tif")
    np.testing.assert_allclose(found.variables["height"][1:], cells[rows, columns] / 2)
    assert 0.5 < found.picture.surveyed.mean() < 1
    far = WITHOUT_HEIGHT.replace("51.6,-0.14", "0.1,87")  # The projection is undefined there.
    assert (
        len(plain(far, {"formula": "~ height"}, habitat="Height.tif", incomplete="drop").names) == 3
    )
    cells[rows[1], columns[1]] = -9999
    write()
    assert plain(
        WITHOUT_HEIGHT, {"formula": "~ height"}, habitat="Height.tif", incomplete="drop"
    ).names == ["c1", "c2", "c10"]
    with pytest.raises(InputError, match=r"uses no band of Height.tif. It has 'Height'"):
        plain(WITHOUT_HEIGHT, {"formula": "~ unused"}, habitat="Height.tif")
