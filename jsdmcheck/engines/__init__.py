"""Ways to fit a model. Ours are modules with the functions of `Engine`."""

from importlib import import_module
from typing import cast

from jsdmcheck.engines.interface import Engine

OURS = ("gibbs", "likelihood", "occupancy")


def engine_named(name: str) -> Engine:
    """One of ours, which are all that a config can name."""
    return cast(Engine, import_module(f"{__name__}.{name}"))
