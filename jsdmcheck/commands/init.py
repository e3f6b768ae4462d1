"""A worked example to start from."""

from importlib.resources import files
from pathlib import Path

from jsdmcheck.commands.simulate import simulated_tables
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.load import DESIGNS
from jsdmcheck.config.schema import json_schema
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.replicate import Address
from jsdmcheck.progress import verbose
from jsdmcheck.storage.folder import claim
from jsdmcheck.storage.formats import csv_bytes, json_bytes

FIELD_WORK = {"design.visits": 3, "design.detection": 0.7}


def init(folder: str | Path, *, overwrite: bool = False, quiet: bool = False) -> Path:
    """Write simulated bird counts with a commented config, and return the config's path."""
    with verbose(not quiet):
        plan = Origin(DESIGNS / "birds.yaml", None, FIELD_WORK).plan()
        tables = simulated_tables(plan, plan.experiment.data(Address(1, 1)))
    truth = tables["truth"]
    contents = {
        "detections.csv": csv_bytes(tables["community"]),
        "stations.csv": csv_bytes(tables["sites"], digits=4),
        "visits.csv": csv_bytes(tables["visits"]),
        "traits.csv": csv_bytes(tables["traits"], digits=4),
        "truth.csv": csv_bytes(truth[truth.interpreted]),
        "config.schema.json": json_bytes(json_schema("config")),
        "config.yaml": files("jsdmcheck.config").joinpath("example.yaml").read_bytes(),
    }
    with claim(Path(folder), "init", digest(*contents.values()), contents, overwrite) as claimed:
        claimed.publish(contents)
    return Path(folder, "config.yaml")
