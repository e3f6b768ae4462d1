"""POWER.md and its HTML twin."""

from jsdmcheck.config.schema import Gated
from jsdmcheck.harness.communities import CommunityExperiment
from jsdmcheck.harness.curves import Curves
from jsdmcheck.harness.replicate import Experiment
from jsdmcheck.report.design import design_context
from jsdmcheck.report.pages import number, percent, render
from jsdmcheck.report.recovery_figures import power_curves
from jsdmcheck.report.style import save, styled


def headline(found: Curves, name: str, target: float, effect_size: float) -> str:
    """One line for each combination of the other keys."""
    key, *others = found.keys
    lines = []
    for values, line in found.chosen.groupby(others) if others else [((), found.chosen)]:
        given = "".join(f" with {other} = {v}" for other, v in zip(others, values, strict=True))
        reached = line[line.index.isin(found.smallest.index)].to_dict("records")
        known = line[line.power.notna() & line.mostly_converged].sort_values("power")
        if reached:
            point = reached[0]
            doubt = " The interval includes lower power." if point["power_lower"] < target else ""
            lines.append(
                f"The smallest {key} tried that gives {name} a power of {target:g}{given} is "
                f"{point[key]}: {_power(point)}.{doubt}{_overall(point, effect_size)}"
            )
        elif len(known):
            best = known.to_dict("records")[-1]
            lines.append(
                f"No {key} tried gives {name} a power of {target:g}{given}. "
                f"The best is at {best[key]}: {_power(best)}.{_overall(best, effect_size)}"
            )
        else:
            converged = line.mostly_converged.any()
            cause = (
                "no true effect is large enough to count" if converged else "too few fits converged"
            )
            lines.append(f"The power of {name}{given} is unknown: {cause}.")
    return "\n".join(lines)


def _power(point: dict) -> str:
    value, lower, upper = (number(point[key]) for key in ("power", "power_lower", "power_upper"))
    return f"power {value} (95% interval {lower} to {upper})"


def _overall(point: dict, effect_size: float) -> str:
    if point["large_effects"] == 1:
        return ""
    share, power = percent(point["large_effects"]), number(point["overall_power"])
    return (
        f" That counts only the {share} of true effects that exceed {effect_size:g}; "
        f"over all of them, power is {power}."
    )


def power_pages(
    found: Curves,
    name: str,
    target: float,
    study: Gated,
    experiment: Experiment,
    command: str,
) -> dict[str, bytes]:
    with styled():
        images = {"power": save(power_curves(found, name, target))}
    shared = found.rows[(found.rows.get("species") == "") & found.rows.power.notna()]
    design = design_context(experiment) if isinstance(experiment, CommunityExperiment) else {}
    return render(
        "power.md",
        "POWER",
        images,
        study=study,
        name=name,
        keys=found.keys,
        headline=headline(found, name, target, study.gate.effect_size).splitlines(),
        chosen=found.chosen.to_dict("records"),
        classes=[
            (label, group.to_dict("records"))
            for label, group in found.classes[found.classes.interpreted].groupby(
                "class", sort=False
            )
        ],
        shared=[
            (label, group.to_dict("records"))
            for label, group in shared.groupby("estimand", sort=False)
        ],
        command=command,
        **design,
    )
