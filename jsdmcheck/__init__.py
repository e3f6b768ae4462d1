"""Can a joint species distribution model be trusted at your study design?"""

from importlib import import_module
from typing import TYPE_CHECKING

from jsdmcheck.errors import InputError

__version__ = "0.4.0"
__all__ = [
    "InputError",
    "compare",
    "crosscheck",
    "fit",
    "init",
    "load_fit",
    "power",
    "predict",
    "recover",
    "redraw",
    "replay",
    "selftest",
    "simulate",
    "sites",
]

if TYPE_CHECKING:
    from jsdmcheck.commands.compare import compare
    from jsdmcheck.commands.crosscheck import crosscheck
    from jsdmcheck.commands.fit import fit
    from jsdmcheck.commands.init import init
    from jsdmcheck.commands.power import power
    from jsdmcheck.commands.predict import predict
    from jsdmcheck.commands.recover import recover, replay
    from jsdmcheck.commands.redraw import redraw
    from jsdmcheck.commands.selftest import selftest
    from jsdmcheck.commands.simulate import simulate
    from jsdmcheck.commands.sites import sites
    from jsdmcheck.storage.fits import load_fit

_ELSEWHERE = {"replay": "commands.recover", "load_fit": "storage.fits"}


def __getattr__(name: str) -> object:
    """Import a command when it is first used, so that --help need not load the numerical stack."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ELSEWHERE.get(name, f'commands.{name}')}"), name)
