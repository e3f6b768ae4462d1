"""Simulation-based calibration (Talts et al. 2018; Modrak et al. 2023).

Draw parameters from the prior and data from them. If the sampler is right, the rank of each true
value among its posterior draws is uniform. A slightly wrong update converges just as well as a
right one, so this is the test that every update must pass.
"""
