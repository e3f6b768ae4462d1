"""Every random stream follows from the master seed and a fixed address, never from timing."""

import numpy as np

# Replicates have the address (pass, index), with passes counted from 1.
COMMUNITY, TEMPLATE, ROWS, CHAINS, CHECKS, FOLDS, CALIBRATION, SITES = ((0, n) for n in range(8))


def generator(seed: int, address: tuple[int, ...]) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=address))
