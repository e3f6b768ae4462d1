"""Every number in the report's sentences, recomputed from the draws or read from estimates.csv.

The test writes each sentence itself, and then demands that no other sentence holds a number.
"""

import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import jsdmcheck

# Numbers that belong to the method, and not to the data.
FIXED = (
    "95%",
    "5%",
    "10th",
    "90th",
    "above 0.4",
    "below 1.01",
    "of 400 or more",
    jsdmcheck.__version__,
)
UNITS = {"temperature": " °C", "canopy": "%"}


@pytest.fixture(scope="module")
def fit(birds):
    with xr.open_datatree(birds.folder / "posterior.nc") as tree:
        pooled = (
            tree["posterior"].to_dataset().stack(sample=("chain", "draw")).transpose("sample", ...)
        )
        beta, loadings = pooled["beta"].to_numpy(), pooled["loadings_site"].to_numpy()
        y, x = tree["observed_data/y"].to_numpy(), tree["constant_data/x"].to_numpy()
    return SimpleNamespace(
        page=(birds.folder / "report.md").read_text(encoding="utf-8"),
        record=json.loads((birds.folder / "fit.json").read_text(encoding="utf-8")),
        rows=pd.read_csv(birds.folder / "estimates.csv", index_col="estimand"),
        checks=pd.read_csv(birds.folder / "checks.csv"),
        stations=pd.read_csv(birds.folder.parent / "stations.csv"),
        traits=pd.read_csv(birds.folder.parent / "traits.csv"),
        records=pd.read_csv(birds.folder.parent / "detections.csv"),
        a=beta / np.sqrt(1 + (loadings**2).sum(axis=2, keepdims=True)),
        beta=beta,
        loadings=loadings,
        x=x,
        y=y,
    )


def span(values, places=2):
    if isinstance(values, pd.Series):
        numbers = values.estimate, values.lower, values.upper
    else:
        numbers = values.mean(), *np.quantile(values, [0.025, 0.975])
    return "{} ({} to {})".format(*(f"{number:z.{places}f}" for number in numbers))


def support(rows):
    positive, negative = (rows.lower > 0).sum(), (rows.upper < 0).sum()
    return positive, negative, len(rows) - positive - negative


def data_sentences(fit):
    rows, repeats = (
        fit.rows[fit.rows.interpreted],
        fit.records.duplicated(["site", "species"]).sum(),
    )
    sweeps, ess = fit.record["sweeps"], rows[["ess_bulk", "ess_tail"]].min().min()
    yield f"after {sweeps:,} sweeps a chain: largest R-hat {rows.rhat.max():.4f},"
    yield f"smallest ESS {ess:,.0f}."
    yield f"Each of 4 chains ran {sweeps:,} sweeps and kept {len(fit.a) // 4:,} draws."
    yield f"The data are {fit.records.species.nunique()} species at {len(fit.stations)} sites."
    yield f"and {fit.loadings.shape[2]} latent factors."
    yield f"were combined ({repeats} of them)."
    yield "with seed 1."


def response_sentences(fit):
    def richness(column, value):
        return special.ndtr(fit.a[..., 0] + value * fit.a[..., column]).sum(axis=1)

    yield f"expected to have {span(richness(1, 0), 1)} of these species."
    for column, (name, unit) in enumerate(UNITS.items(), 1):
        raw = fit.stations[name]
        up, down, rest = support(fit.rows.query("`class` == 'popavg' and term == @name"))
        are = "is" if up == 1 else "are"
        yield f"{up} of 15 species {are} more likely to be recorded and {down} less"
        yield f"likely. For {rest},"
        average = span(fit.a[..., column].mean(axis=1))
        yield f"one SD of {name} ({raw.std():.3g}{unit}) is {average}."
        yield f"an average change of {span((richness(column, 1) - richness(column, 0)) / 15, 3)} in"
        ends = raw.quantile([0.1, 0.9]).to_numpy()
        low, high = (richness(column, end) for end in (ends - raw.mean()) / raw.std())
        yield f"richness is {span(low, 1)} where {name} is {ends[0]:.3g}{unit},"
        yield f"and {span(high, 1)} where it is {ends[1]:.3g}{unit},"
        yield f"a difference of {span(high - low, 1)} species."


def trait_and_pair_sentences(fit):
    sd = fit.traits.log_body_mass.std()
    for name, row in fit.rows.query(
        "`class` == 'popavg_trait' and (lower > 0 or upper < 0)"
    ).iterrows():
        gamma = fit.rows.loc[name.removeprefix("popavg_")]
        side = (
            ("more positive", "more negative") if row.term != "intercept" else ("higher", "lower")
        )
        verdict = "is supported in the pool" if gamma.lower * gamma.upper > 0 else "may belong"
        yield (
            f"is {side[row.estimate < 0]}: {span(row)} for one SD of log_body_mass "
            f"({sd:.3g} log g).\n  Its Gamma is {span(gamma)}, so the trend {verdict}"
        )
    up, down, rest = support(fit.rows.query("`class` == 'latcor'"))
    yield f"Of 105 pairs, {up} are recorded together more often"
    yield f"predict, and {down} less often. For {rest},"


def fit_sentences(fit):
    p = special.ndtr(fit.a @ fit.x.T).mean(axis=0)
    groups = [(pj[yj == 1], pj[yj == 0]) for pj, yj in zip(p, fit.y.T, strict=True)]
    auc = np.array([(ones[:, None] > zeros).mean() for ones, zeros in groups])
    tjur = np.array([ones.mean() - zeros.mean() for ones, zeros in groups])
    for name, values in (("AUC", auc), ("Tjur's R²", tjur)):
        yield f"mean {name} is {values.mean():.2f} (range {values.min():.2f} to {values.max():.2f})"
    waic = SimpleNamespace(**fit.record["waic"])  # checked against the draws below
    yield f"WAIC is {waic.waic:,.0f} (standard error {waic.se:.0f})"
    yield f"with {waic.effective_parameters:.0f} effective"
    yield f"At {waic.influential_sites} of the sites, the log likelihood"
    checks = dict(list(fit.checks.groupby("check")))  # likewise
    pairs, sd = checks["co_occurrence"].outside, checks["richness_sd"].iloc[0]
    yield "The fit simulated 400 communities"
    yield f"Prevalence is outside for {checks['prevalence'].outside.sum()} of 15 species."
    yield f"sites is {fit.y.sum(axis=1).std(ddof=1):.2f}, which is within"
    yield f"the simulated {span(sd)}."
    yield f"outside for {pairs.sum()} of 105 pairs ({pairs.mean():.1%})."


def test_every_number_in_a_sentence_is_accounted_for(fit):
    prose = "\n".join(line for line in fit.page.splitlines() if not line.startswith("|"))
    for writer in (data_sentences, response_sentences, trait_and_pair_sentences, fit_sentences):
        for sentence in writer(fit):
            assert sentence in prose
            prose = prose.replace(sentence, "", 1)
    for constant in FIXED:
        prose = prose.replace(constant, "")
    assert not re.findall(r".*[0-9].*", prose)


def test_the_tables_repeat_estimates_csv(fit):
    for row in (row for _, row in fit.rows.iterrows()):
        if row["class"] == "popavg":
            assert (
                f"| {row.species} | {span(row)} | {'yes' if row.supported else 'no'} |" in fit.page
            )
        if row["class"] == "latcor":
            assert (
                f"| {row.species} | {row.species_2} | {span(row)} |" in fit.page
            ) == row.supported


def test_variance_shares_are_those_of_simulated_latent_values(fit):
    explained = np.var(fit.beta @ fit.x.T, axis=2, ddof=1)
    factors = (fit.loadings**2).sum(axis=2)
    own = fit.beta[..., 1:] ** 2  # The columns have unit variance.
    parts = {
        "temperature": explained * own[..., 0] / own.sum(axis=2),
        "site factors": factors,
        "unexplained": 1,
    }
    for name, part in parts.items():
        share = (part / (explained + factors + 1)).mean(axis=1)
        low, high = np.quantile(share, [0.025, 0.975])
        assert f"| {name} | {share.mean():.0%} ({low:.0%} to {high:.0%}) |" in fit.page


def test_waic_matches_plain_integration(fit):
    eta = special.ndtri(stats.qmc.Sobol(5, rng=0).random(512))
    sign, log_likelihood = 2 * fit.y[:, None] - 1, []
    for beta, loadings in zip(fit.beta[::32], fit.loadings[::32], strict=True):
        terms = np.log(special.ndtr(sign * ((fit.x @ beta.T)[:, None] + eta @ loadings.T)) + 1e-300)
        log_likelihood.append(special.logsumexp(terms.sum(axis=2), axis=1) - np.log(512))
    penalty = np.var(log_likelihood, axis=0, ddof=1)
    by_site = -2 * (
        special.logsumexp(log_likelihood, axis=0) - np.log(len(log_likelihood)) - penalty
    )
    found = fit.record["waic"]
    assert found["waic"] == pytest.approx(by_site.sum(), abs=10)
    assert found["effective_parameters"] == pytest.approx(penalty.sum(), abs=5)
    assert found["se"] == pytest.approx(np.sqrt(120) * by_site.std(), rel=0.05)
    assert found["influential_sites"] == pytest.approx((penalty > 0.4).sum(), abs=10)


def test_predictive_checks_centre_on_the_models_expectations(fit):
    checks = dict(list(fit.checks.groupby("check")))
    expected = special.ndtr(fit.a @ fit.x.T).mean(axis=0).sum(axis=1)
    np.testing.assert_allclose(checks["prevalence"].estimate, expected, atol=1.2)
    np.testing.assert_array_equal(
        checks["co_occurrence"].observed, (fit.y.T @ fit.y)[np.triu_indices(15, 1)]
    )
    assert checks["richness"].observed.sum() == 120


def test_predictive_checks_notice_associations_that_the_model_lacks(no_figures):
    config = jsdmcheck.simulate(settings={"design.n_sites": 600, "design.loading_sd": [1.5]}).folder
    shares = []
    for factors in (0, 2):
        result = jsdmcheck.fit(
            config / "config.yaml", settings={"model.factors": factors}, overwrite=True
        )
        shares.append(result.tables["checks.csv"].query("check == 'co_occurrence'").outside.mean())
    assert shares[0] > 0.3 > 0.05 > shares[1]


def test_the_page_is_self_contained_and_carries_its_cautions(birds, fit):
    html = (birds.folder / "report.html").read_text(encoding="utf-8")
    assert (
        len(re.findall(r'src="data:image/png', html)) == len(re.findall("src=|href=", html)) == 12
    )
    for caution in (
        "These are not interactions",
        "where species were recorded",
        "in sample",
        "Not validated",
    ):
        assert caution in fit.page


def test_categories_polynomials_and_interactions_are_described_as_such():
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(
        {"u": rng.normal(20, 3, 400), "w": rng.normal(size=400), "z": rng.normal(size=400)}
    )
    sites = sites.assign(soil=rng.choice(["clay", "loam", "sand"], 400)).rename(index="s{}".format)
    signal = 1 - ((sites.u - 20) / 3) ** 2 + (sites.soil == "sand") + sites.w * sites.z
    y = pd.DataFrame({name: 1 * (signal + rng.normal(size=400) > 0) for name in "abcde"})
    model = {"formula": "~ poly(u, 2) + soil + w * z", "factors": 0}
    result = jsdmcheck.fit({"data": {"community": y, "sites": sites}, "model": model})
    page = (result.folder / "report.md").read_text(encoding="utf-8")
    assert "Where soil is sand rather than clay, 5 of 5 species are more likely" in page
    assert "one SD of" not in page
    assert set(result.tables["variance.csv"].component) == {"u", "soil", "w with z", "unexplained"}
    curve = result.tables["gradients.csv"].query("variable == 'u' and species.isna()")
    assert curve.value[curve.estimate.idxmax()] == pytest.approx(20, abs=1)
    contrast = result.tables["contrasts.csv"].query("to == 'sand'").difference_estimate.item()
    change = result.tables["changes.csv"].query("term == 'soil[sand]'").estimate.item()
    assert contrast == pytest.approx(5 * change, rel=1e-4)
