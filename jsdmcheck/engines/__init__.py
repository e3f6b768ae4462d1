"""Ways to fit a model. Each is a module with the functions of `Engine`."""

from importlib import import_module
from typing import cast

from jsdmcheck.engines.interface import Engine
from jsdmcheck.errors import InputError, listing

ENGINES = {
    "gibbs": "jsdmcheck.engines.gibbs",
    "likelihood": "jsdmcheck.engines.likelihood",
    "hmsc": "jsdmcheck.engines.external.hmsc",
}


def engine_named(name: str) -> Engine:
    if name not in ENGINES:
        raise InputError(f"There is no engine {name!r}. Choose from {listing(ENGINES)}.")
    return cast(Engine, import_module(ENGINES[name]))
