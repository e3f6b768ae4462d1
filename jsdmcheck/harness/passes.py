"""Run the replicates of a pass, taking from the store those that are already there."""

from collections.abc import Callable
from pathlib import Path

from jsdmcheck.engines import engine_named
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.harness.replicate import Address, Experiment, Replicate, template
from jsdmcheck.harness.store import Store, experiment_key
from jsdmcheck.limits import fit_bytes, require_memory
from jsdmcheck.progress import note


def pass_runner(
    experiment: Experiment, nsim: int, folder: Path, jobs: int, title: str = ""
) -> Callable[[int], list[Replicate]]:
    """A function from the number of a pass to its replicates, in order."""
    scenario, store = experiment.scenario, Store(folder, experiment_key(experiment))
    sizes = scenario.sites.size, scenario.species.size, len(scenario.gamma)
    each = fit_bytes(*sizes, scenario.model, experiment.sampler)
    require_memory(min(jobs, nsim) * each + 200 * nsim * len(experiment.rows), "This study")

    def run(round: int) -> list[Replicate]:
        addresses = [Address(round, number + 1) for number in range(nsim)]
        done = {address: found for address in addresses if (found := store.load(address))}
        label = title or ("Replicates" if round == 1 else f"Confirmation, pass {round}")
        if done:
            note(f"{label}: {len(done)} of {nsim} are already stored.")
        if missing := [address for address in addresses if address not in done]:
            engine_named(experiment.engine).prepare(
                template(scenario, experiment.seed), scenario.model
            )
            for replicate in as_finished(experiment.attempt, missing, jobs, label):
                store.save(replicate)
                done[replicate.address] = replicate
        return [done[address] for address in addresses]

    return run
