"""The single-season occupancy model of each species alone, by maximum likelihood."""

from jsdmcheck.engines.occupancy.run import fit, prepare

__all__ = ["fit", "prepare"]
