"""Replicates, their store, and the judgements made of them."""
