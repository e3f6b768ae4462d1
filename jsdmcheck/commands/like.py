"""What a study that copies a fit does besides: say how long it will take, and mark the report."""

from collections.abc import Sequence

from jsdmcheck.commands.execution import Execution
from jsdmcheck.commands.study import Origin, Plan
from jsdmcheck.config.schema import Gate, Sampler
from jsdmcheck.engines.interface import REPLICATE_RULE
from jsdmcheck.errors import InputError
from jsdmcheck.progress import note

# R-hat - 1 falls in proportion to run length, so 1.05 comes five times sooner than 1.01.
SOONER = 5
# Doubling a run overshoots, and each round has to be summarised.
OVERHEAD = 1.6
START_SECONDS = 3


def announce_time(origin: Origin, plans: Sequence[Plan], execution: Execution) -> None:
    """Scale the speed that the fit itself showed to the size and number of replicates."""
    saved = origin.saved
    if saved is None:
        return
    if not saved.record["converged"]:
        note("This fit did not converge, so the truth that is copied from it is uncertain.")
    sweep_seconds, jobs = saved.seconds_per_sweep(), execution.jobs
    same_engine = plans[0].experiment.engine.name == saved.config.model.engine
    if not (sweep_seconds and same_engine) or execution.scheduler or execution.merge:
        return
    sweeps = max(REPLICATE_RULE.warmup + REPLICATE_RULE.draws, saved.record["sweeps"] / SOONER)
    cells = sum(p.study.nsim * p.study.sampler.chains * p.community.y.size for p in plans)
    work = OVERHEAD * sweep_seconds * sweeps * cells / saved.dataset.community.y.size
    seconds = START_SECONDS + work / jobs
    amount = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    again = ", and as long again for each confirmation pass" if len(plans) == 1 else ""
    note(f"Expect about {amount} with --jobs {jobs}{again}.")


def mark_report(origin: Origin, plan: Plan, verdict: dict, command: str, jobs: int) -> None:
    """Only a study of the fit's own design and model, under the standard gate, speaks for it."""
    saved, study, scenario = origin.saved, plan.study, plan.experiment.scenario
    if saved is None:
        return
    same = (
        (scenario.sites.size, scenario.species.size)
        == (saved.record["n_sites"], saved.record["n_species"])
        and (scenario.fixed is None or saved.maximum is not None)
        and study.model == saved.config.model
        and plan.experiment.engine.name == study.model.engine
        and study.classes is None
        and (study.gate, study.sampler) == (Gate(), Sampler())
        and study.rows_per_class >= type(study).model_fields["rows_per_class"].default
    )
    if not same:
        note("The design, model or gate differs from the fit's, so its report is not marked.")
        return
    from jsdmcheck.commands.redraw import mark

    try:
        mark(saved, verdict | {"command": command}, jobs)
    except InputError as error:  # The verdict itself is safely written, and stands.
        note(f"The fit's report could not be marked. {error}")
    else:
        note(f"Marked the claims in {saved.folder / 'report.html'}.")
