"""Formulas mean what they mean in R. Expected values are from R 4.5.3's model.matrix and poly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jsdmcheck import InputError
from jsdmcheck.data.coding import Coding
from jsdmcheck.data.formula import parse_formula

X, Z = np.array([1.0, 2, 3, 5, 8, 13]), np.array([2.0, 1, 4, 3, 7, 5])
DATA = {"x": X, "z": Z, "h": np.array(list("bacabc")), "a.b": Z, "body mass": X, "größe": Z}
ROWS = list("ABCDEF")


def coded(formula):
    coding = Coding.learn(parse_formula(formula, ["x", "h"]), DATA, ROWS)
    return coding, coding.matrix(DATA, ROWS)


def standard(values):
    return (values - np.mean(values)) / np.std(values, ddof=1)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("~ x*h", "x h[b] h[c] x:h[b] x:h[c]"),
        ("~ x:h", "x:h[a] x:h[b] x:h[c]"),
        ("~ h/x", "h[b] h[c] h[a]:x h[b]:x h[c]:x"),
        ("~ (x+z+h)^2 - x:h", "x z h[b] h[c] x:z z:h[b] z:h[c]"),
        ("~ .", "x h[b] h[c]"),
        ("x + relevel(h, ref = 'c')", "x h[a] h[b]"),
        ("~ 1", ""),
    ],
)
def test_columns_are_those_of_r(formula, names):
    assert coded(formula)[0].names == ("intercept", *names.split())


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("~ I(x^2)", X**2),
        ("~ I(-x^2 + 2^z)", 2**Z - X**2),
        ("~ x:z", X * Z),
        ("~ log(x + 1, base = 10)", np.log10(X + 1)),
        ("~ scale(a.b)", Z),
        ("~ sqrt(`body mass`)", X**0.5),
        ("~ größe", Z),
        ("~ poly(x, 2, raw = TRUE)", X**2),
        (
            "~ poly(x, 2)",
            [0.47848006, 0.15660747, -0.10677782, -0.45808646, -0.5463946, 0.47617135],
        ),
    ],
)
def test_values_are_evaluated_raw_and_then_standardised(formula, expected):
    np.testing.assert_allclose(coded(formula)[1][:, -1], standard(expected), atol=1e-6)


def test_indicators_are_not_standardised():
    np.testing.assert_array_equal(coded("~ h + I(x > 2)")[1][:, 2:].T, [DATA["h"] == "c", X > 2])


@pytest.mark.parametrize("function", ["C", "factor", "as.factor"])
def test_numbers_can_be_categories(function):
    assert coded(f"~ {function}(x)")[0].names[1:] == tuple(f"x[{n}]" for n in (2, 3, 5, 8, 13))


def test_new_data_get_the_fitted_scale_and_polynomials():
    coding, matrix = coded("~ poly(x, 2) + scale(z) + h")
    some = {name: values[3:5] for name, values in DATA.items()}
    np.testing.assert_allclose(coding.matrix(some, ROWS[3:5]), matrix[3:5])


def test_only_a_term_that_can_change_alone_is_an_effect():
    coding, _ = coded("~ x + I(x^2) + z + h + poly(a.b, 2)")
    assert [column.name for column in coding.columns if column.alone] == ["z", "h[b]", "h[c]"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ len(x)", "may call only"),
        ("~ I(__import__('os').getpid())", "may call only"),
        ("~ I(x.sum())", "may call only"),
        ("~ I((x).size)", "Cannot|Cannot read"),
        ("~ I([x][0])", "Cannot evaluate"),
        ("~ {x + 1}", "backticks"),
        ("~ I(9^9^9^9 * x)", "not a usable number"),
        ("~ x + (1|h)", "under model.levels"),
        ("y ~ x", "leave out the response"),
        ("~ x - 1", "intercept"),
        ("~ x + x^2", r"Write I\(x\^2\)"),
        ("~ body mass", "backticks"),
        ("~ log(x - 1)", "not a usable number for 'A'"),
        ("~ log(h)", "is a category"),
        ("~ x + offset(z)", "model.offset"),
        ("~ " + "*".join("abcdefghijklmnopqrstuvwxyz"), "too many interactions"),
    ],
)
def test_anything_else_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        coded(formula)


@given(
    st.lists(st.sampled_from([*"xzh+-*:/^(),.12= ", "I(", "poly(", "log(", "C(", "'"]), max_size=9)
)
def test_any_text_is_a_matrix_or_an_input_error(pieces):
    text = " ".join(pieces)
    try:
        assert np.isfinite(coded(text)[1]).all()
    except InputError as error:
        assert str(error)
