"""The compiled Gibbs sampler. `sweep.py` lists its updates."""

from jsdmcheck.engines.gibbs.run import fit, prepare

__all__ = ["fit", "prepare"]
