"""The models in gllvm's two tutorials, as configs, under the names of its recorded results."""

import numpy as np
import pandas as pd

ANT_COVARIATES = "~ Bare.ground + Canopy.cover + Volume.lying.CWD"
ANT_TRAITS = "~ factor(Pilosity) + factor(Polymorphism) + Webers.length"
METHODS = {"VA": "variational", "LA": "laplace", "EVA": "extended"}
NB, ZIP, ZINB = "negative_binomial", "zero_inflated_poisson", "zero_inflated_negative_binomial"
FAMILIES = {"nb": NB, "zip": ZIP, "zinb": ZINB} | {
    name: name for name in ("poisson", "probit", "gaussian", "tweedie", "ordinal")
}


def axes(formula="~ .", **kinds):
    return {"ordination": {"formula": formula, **kinds}}


FOURTH_CORNER = {
    "formula": ANT_COVARIATES,
    "factors": 1,
    "site_effect": "random",
    "slopes": "random",
}
MODELS = {
    **{f"ants_nb_lv{k}": {"factors": k} for k in (0, 1)},
    **{f"ants_nb_env_lv{k}": {"formula": ANT_COVARIATES, "factors": k} for k in range(6)},
    "ants_nb_env_lv1_restart": {"formula": ANT_COVARIATES, "factors": 1},
    "ants_nb_canopy_lv1": {"formula": "~ Canopy.cover", "factors": 1},
    "ants_fourth_corner": {"family": NB, "trait_formula": ANT_TRAITS} | FOURTH_CORNER,
    "ants_fourth_corner_null": {"family": NB} | FOURTH_CORNER,
    "spiders_glm": {"formula": "~ .", "factors": 0},
    "spiders_rr2": axes(constrained=2),
    "spiders_rr6": axes(constrained=6),
    "spiders_rr2_random_lv": axes(constrained=2, random="axis"),
    "spiders_rr2_random_p": axes(constrained=2, random="covariate"),
    "spiders_rr2_random_correlated": axes(constrained=2, random="correlated"),
    "spiders_group": {"factors": 0, "levels": {"group": {"factors": 2}}},
    "spiders_fixed_scores": {"scores": "fixed"},
    "spiders_concurrent2": axes(concurrent=2),
    "spiders_partial_concurrent2": {"formula": "~ soil.dry"} | axes("~ . - soil.dry", concurrent=2),
    "spiders_quadratic_lv2": {"quadratic": "species"},
    "spiders_quadratic_rr2": {"quadratic": "species"} | axes(constrained=2),
    "spiders_quadratic_concurrent2": {"quadratic": "species"} | axes(concurrent=2),
    "spiders_tweedie_lv2": {"tweedie_power": 1.6},
}


def usable_rows(folder):
    rows = pd.read_csv(folder / "reference" / "gllvm.csv")
    return rows[rows.loglik.notna() & ~rows.notes.fillna("").str.contains("NOT A TARGET")]


def restrictions(name):
    """How many more constraints gllvm imposes than it takes to identify the model."""
    if "quadratic" in name:
        return 1 if name.endswith("lv2") else 2
    return int("concurrent" in name)


def config(folder, name, method=None, **changes):
    data, words = name.split("_")[0], name.split("_")
    family = next((FAMILIES[word] for word in words if word in FAMILIES), "poisson")
    file = "occurrences.csv" if data == "fungi" else "counts.csv"
    y, sites = (pd.read_csv(folder / data / own, index_col=0) for own in (file, "sites.csv"))
    if "subset" in words:
        y, sites = y.loc[:, y.sum() >= 150][::6], sites[::6]
    if family == "probit":
        y = y.loc[:, (y == 0).any()]
    transform = {"gaussian": np.log1p, "tweedie": np.sqrt}.get(family, lambda values: values)
    y = transform(y) if family != "ordinal" else sum(1 * (y >= least) for least in (1, 5, 20))
    if "group" in words:
        sites["group"] = np.arange(len(sites)) % 4
    tables = {"community": y, "sites": sites}
    model = {"engine": "likelihood", "family": family, "method": METHODS.get(method, method)}
    traits = {"traits": str(folder / data / "traits.csv")} if "corner" in words else {}
    return {"name": name, "data": tables | traits, "model": model | MODELS.get(name, {}) | changes}
