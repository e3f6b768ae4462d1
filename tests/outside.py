"""Engines as other people would write them, for Gaussian responses without factors.

As a program: outside.py MANNER FOLDER. It shares no code with jsdmcheck, and loads quickly.
"""

import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np


def regressions(y, x):
    """Least squares: the coefficients by species and term, and their standard errors."""
    beta, squares = np.linalg.lstsq(x, y)[:2]
    variance = squares / (len(x) - x.shape[1])
    return beta.T, np.sqrt(np.outer(variance, np.diag(np.linalg.inv(x.T @ x))))


def estimates(y, x, names, narrow=1.0):
    beta, error = (own.T.ravel() for own in regressions(y, x))
    half = 1.96 * narrow * error
    return {"estimand": names, "estimate": beta, "lower": beta - half, "upper": beta + half}


def draws(y, x, chains, length, rng):
    beta, error = regressions(y, x)
    return beta + error * rng.standard_normal((chains, length, *beta.shape))


def _rows(name):
    with Path(name).open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def _write(name, columns):
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])


def main(manner, folder):
    y, x = (np.loadtxt(folder / name, delimiter=",", skiprows=1) for name in ("y.csv", "x.csv"))
    given, names = _rows(folder / "settings.csv")[0], _rows(folder / "estimands.csv")
    if manner == "crash" or (manner == "moody" and int(given["seed"]) % 3 == 0):
        sys.exit(f"<b>singular</b> | \x1b[31m[matrix](x) & co in {folder}")
    if manner == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        print("child", child.pid, file=sys.stderr, flush=True)
        time.sleep(60)
    if manner == "garble":
        print("nearly done", file=sys.stderr)
        (folder / "estimates.csv").write_text("name,value\n")
    elif manner == "draws":
        chains, length = int(given["chains"]), int(given["draws"])
        beta = draws(y, x, chains, length, np.random.default_rng(int(given["seed"])))
        columns = {"chain": np.arange(chains).repeat(length)}
        for j, a in np.ndindex(beta.shape[2:]):
            columns[f"beta[{j + 1},{a + 1}]"] = beta[:, :, j, a].ravel()
            columns[f"extra[{j + 1},1]"] = np.ones(chains * length)
        _write(folder / "draws.csv", columns)
    else:
        _write(folder / "estimates.csv", estimates(y, x, [row["estimand"] for row in names]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
