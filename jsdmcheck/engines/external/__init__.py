"""Engines that run an outside program."""
