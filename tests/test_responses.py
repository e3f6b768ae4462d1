"""Families other than probit, from the user's cells to predictions in their own units."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.load import load_analysis
from jsdmcheck.data.read import read_dataset
from jsdmcheck.harness.replicate import Address
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows

SITES = pd.DataFrame({"visits": [3, 3, 4, 2]}, list("abcd"))


def read(cells, data=None, **model):
    table = cells if isinstance(cells, pd.DataFrame) else pd.DataFrame({"sp": cells}, list("abcd"))
    content = {"data": {"community": table, "sites": SITES} | (data or {}), "model": model}
    return read_dataset(load_analysis(content, {}))


def test_each_family_reads_its_own_kind_of_cell():
    assert read([0, 3892, None, 1], family="poisson").survey.y[[0, 1, 3], 0].tolist() == [
        0,
        3892,
        1,
    ]
    assert read([0, 5, 2, 1], family="cloglog").survey.y[:, 0].tolist() == [0, 1, 1, 1]
    assert read([0, 3, 4, 1], family="binomial", trials="visits").community.weight[
        :, 0
    ].tolist() == [3, 3, 4, 2]
    assert read([0.5, 37.5, 0.5, 15], family="ordinal").survey.y[:, 0].tolist() == [1, 3, 1, 2]
    scale = {"classes": [0, "r", "+", 1, "2a"]}
    assert read(["+", "0", "2A", "r"], scale, family="ordinal").survey.y[:, 0].tolist() == [
        2,
        0,
        4,
        1,
    ]
    gaussian = read([-100, 0, 100, None], family="gaussian").survey.y[:3, 0]
    assert gaussian.tolist() == [-1, 0, 1]
    hurdle = read([0, 0.5, 2, None], family="hurdle").survey.y
    np.testing.assert_allclose(hurdle, [[0, np.nan], [1, -np.log(2)], [1, np.log(2)], [np.nan] * 2])


LONG = pd.DataFrame({"site": list("aabc"), "species": list("xxxy"), "count": [1, 2, 1, 2.5]})


def test_long_records_are_summed_and_checked_by_family():
    survey = read(LONG, family="poisson", families={"y": "hurdle"}).survey
    assert survey.y[:, :2].T.tolist() == [[3, 1, 0, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("cells", "model", "message"),
    [
        ([0, 1.5, 2, 1], {"family": "poisson"}, "'1.5' is not a count"),
        ([0, 1e9, 2, 1], {"family": "poisson"}, "up to 100,000,000"),
        ([0, -1, 2, 1], {"family": "hurdle"}, "'-1' is not zero or a positive number"),
        ([0, 1, 2, 3], {"family": "binomial", "trials": "visits"}, "3 records at 'd', but .* is 2"),
        ([0, 1, 2, 1], {"family": "binomial"}, "model.trials"),
        ([0, 1, 2, 1], {"trials": 3}, "model.trials"),
        ([0, 1, 2, 1], {"family": "binomial", "trials": "visits / 2"}, "whole number"),
        ([0, "+", 2, 1], {"family": "ordinal"}, "data.classes"),
        ([2, 2, 2, 2], {"family": "gaussian"}, "never varies"),
        ([0, 1, 2, 1], {"family": "gaussian", "offset": "visits"}, "offset has no meaning"),
        ([0, 1, 2, 1], {"families": {"spp": "poisson"}}, "Did you mean 'sp'"),
        (LONG, {"family": "gaussian"}, "cannot be added up"),
    ],
)
def test_cells_that_a_family_cannot_have_are_refused(cells, model, message):
    with pytest.raises(InputError, match=message):
        read(cells, **model)


def plan(design, **settings):
    return Origin(design, None, settings).plan()


def interpreted(design):
    labels = plan(design).labels
    return set(labels["class"][labels.interpreted]) - {"latcor"}


def test_each_family_has_the_estimands_that_it_identifies():
    pool, presence = {"beta", "comm_mean", "trait", "latent_sd"}, {"prev", "richness"}
    assert interpreted("gaussian") == pool
    assert interpreted("counts") == pool | presence | {"abund", "total_abund"}
    assert interpreted("logit") == interpreted("default")
    assert interpreted("hurdle") == interpreted("default") | {"beta", "latent_sd"}


def test_families_on_different_scales_cannot_be_swapped_in_a_design():
    with pytest.raises(InputError, match="share a scale"):
        plan("counts", **{"model.family": "probit"})


def copies(design, count=300_000):
    """A truth, and records simulated at many copies of its mean site."""
    truth = plan(design, **{"design.n_species": 8}).experiment.data(Address(1, 1)).truth
    (x, offset), many = truth.community.mean_site, truth.community.at(np.zeros(count, int))
    many = replace(many, x=x[[0] * count], offset=offset[[0] * count], y=np.zeros_like(many.y))
    draw = next(truth.parameters.pooled().each())
    rows = Rows.of(truth.community)
    values = dict(
        zip(rows.labels(truth.community)["estimand"], rows.values(truth)[:, 0], strict=True)
    )
    return truth, values, many.simulate(draw, np.random.default_rng(0)).y


def test_estimands_of_mixed_families_match_brute_force():
    _, found, y = copies("mixed")
    for j in range(4):
        assert found[f"abund_sp00{j + 1}"] == pytest.approx(y[:, j].mean(), rel=0.03)
    assert found["total_abund_mean_env"] == pytest.approx(y[:, :4].sum(axis=1).mean(), rel=0.02)
    assert found["latent_sd_sp005"] == pytest.approx(y[:, 4].std(), rel=0.01)
    assert found["latcor_sp005__sp006"] == pytest.approx(
        np.corrcoef(y[:, 4], y[:, 5])[0, 1], abs=0.01
    )
    assert found["mean_class_sp007"] == pytest.approx(y[:, 6].mean(), abs=0.01)
    richness = (y[:, [0, 1, 2, 3, 6]] > 0).sum(axis=1).mean() + y[:, 7].mean() / 5
    assert found["richness_mean_env"] == pytest.approx(richness, abs=0.01)
    assert (found["dispersion_sp003"], found["residual_sd_sp001"]) == (0.5, 0.5)


def test_a_hurdles_mean_allows_for_the_correlation_of_its_parts():
    truth, _, y = copies("hurdle")
    found = [truth.hurdle_mean(j, *truth.community.mean_site).item() for j in range(8)]
    np.testing.assert_allclose(found, np.nan_to_num(np.exp(y[:, 8:])).mean(axis=0), rtol=0.04)


def test_the_units_of_effort_and_of_measurements_change_nothing(no_figures):
    def predicted(design, scale_records, scale_effort, **model):
        data = jsdmcheck.simulate(design, settings={"design.n_species": 4})
        sites = data.sites.assign(effort=lambda table: table.get("effort", 1) * scale_effort)
        community = data.community.set_index("site") * scale_records
        config = {
            "data": {"community": community, "sites": sites},
            "model": {"formula": "~ forest"} | model,
        }
        folder = jsdmcheck.fit(config, overwrite=True, settings={"model.factors": 1}).folder
        mean = jsdmcheck.predict(folder, sites, overwrite=True).predictions["mean"] / scale_records
        assert mean.mean() == pytest.approx(community.mean().mean() / scale_records, rel=0.3)
        return mean

    for design, records, effort, model in (
        ("poisson", 1, 3600, {"family": "poisson", "offset": "log(effort)"}),
        ("gaussian", 1000, 1, {"family": "gaussian"}),
        ("hurdle", 1000, 1, {"family": "hurdle"}),
    ):
        plain, scaled = (
            predicted(design, 1, 1, **model),
            predicted(design, records, effort, **model),
        )
        np.testing.assert_allclose(scaled, plain, rtol=0.05, atol=0.02)


def test_a_mixed_fit_has_a_report_and_can_be_copied():
    data = jsdmcheck.simulate("mixed", settings={"design.n_sites": 200})
    fit = jsdmcheck.fit(data.folder / "config.yaml")
    rows = fit.estimates[fit.estimates.interpreted].merge(data.truth[["estimand", "truth"]])
    assert fit.converged
    assert rows.truth.between(rows.lower, rows.upper).mean() > 0.85
    page, total = (
        (fit.folder / "report.md").read_text("utf-8"),
        rows.set_index("estimand").loc["total_abund_mean_env"],
    )
    assert f"total count is {total.estimate:.1f} ({total.lower:.1f} to {total.upper:.1f})" in page
    assert "Dispersion: the scatter of records about their means is outside for" in page
    assert (fit.folder / "figures" / "mean-response.pdf").exists()
    saved = jsdmcheck.load_fit(fit.folder)
    copy = Origin(None, fit.folder, {}).plan().experiment.data(Address(1, 1))
    assert copy.community.columns == saved.dataset.community.columns
    np.testing.assert_allclose(
        copy.truth.extra[..., 0], np.median(Posterior(saved.draws, copy.community).extra, axis=2)
    )


def test_checks_residuals_and_cross_validation_expose_overdispersion(monkeypatch):
    config = (
        jsdmcheck.simulate("overdispersed", settings={"design.n_species": 6}).folder / "config.yaml"
    )
    found = []
    monkeypatch.setattr(
        "jsdmcheck.commands.fit.figure_files",
        lambda findings, record: found.append(findings.checks) or {},
    )
    for family in ("poisson", "lognormal_poisson"):
        jsdmcheck.fit(config, settings={"model.family": family}, out=family)
    wrong, right = found
    assert wrong.dispersion.outside.mean() > 0.6 > 0.3 > right.dispersion.outside.mean()
    assert stats.kstest(right.residuals.ravel(), "norm").pvalue > 0.05
    assert wrong.residuals.std() > 1.2
    models = jsdmcheck.compare(
        config, families=["poisson", "lognormal_poisson"], folds=3, jobs=1
    ).models
    assert models.family.tolist() == ["lognormal_poisson", "poisson"]
    with pytest.raises(InputError, match="different records"):
        jsdmcheck.compare(config, families=["poisson", "probit"])


def test_the_count_sentence_is_the_exponential_of_gamma(no_figures):
    fit = jsdmcheck.fit(jsdmcheck.simulate("counts").folder / "config.yaml")
    row = fit.estimates.set_index("estimand").loc[
        "comm_mean_forest", ["estimate", "lower", "upper"]
    ]
    sentence = (
        "is {:.2f} ({:.2f} to {:.2f}), which multiplies abundance by {:.2f} ({:.2f} to {:.2f})."
    )
    assert sentence.format(*row, *np.exp(row.astype(float))) in (
        fit.folder / "report.md"
    ).read_text("utf-8")


def test_the_poisson_control_converges_and_is_open():
    assert jsdmcheck.recover("overdispersed", nsim=30, out="out", jobs=1).verdict == "OPEN"
    verdict = json.loads(Path("out/verdict.json").read_text())
    assert (verdict["converged"], verdict["classes"]["beta"]["status"]) == (30, "failed")
