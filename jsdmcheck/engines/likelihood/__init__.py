"""Maximum likelihood, with the latent variables integrated out by one of several methods."""

from jsdmcheck.engines.likelihood.run import fit, prepare

__all__ = ["fit", "prepare"]
