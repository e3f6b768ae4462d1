"""Time the odds ratios of every pair, from a saved fit to pairs.csv."""

import tempfile
import time
from pathlib import Path

import jsdmcheck

SPECIES = (20, 200)


def main():
    for species in SPECIES:
        with tempfile.TemporaryDirectory() as name:
            places = ({"out": Path(name, own), "quiet": True} for own in ("data", "fit", "pairs"))
            data = jsdmcheck.simulate(settings={"design.n_species": species}, **next(places))
            short = {"sampler.draws": 250, "sampler.warmup": 100}
            fit = jsdmcheck.fit(data.folder / "config.yaml", settings=short, **next(places))
            started = time.process_time()
            found = jsdmcheck.predict(fit.folder, data.sites[:1], pairs=True, **next(places))
            print(f"{len(found.pairs):,} pairs: {time.process_time() - started:.1f} CPU s")


if __name__ == "__main__":
    main()
