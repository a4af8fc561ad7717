import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15

from starmass.catalog.columns.expressions import Operand, parse_expression
from starmass.errors import InputError

NAN = np.nan
COLUMNS = {
    "a": Operand(np.array([1.0, 10.0, NAN])),
    "b": Operand(np.array([0.0, 2.0, 5.0])),
    "g-r": Operand(np.array([0.5, 0.6, 0.7])),
    "class": Operand(pd.Series([" E", "s0", None])),
    "jansky": Operand(np.array([3631e6, 1.0, -1.0]), "uJy"),
    "maggies": Operand(np.array([1.0, 100.0, 0.0]), "nanomaggies"),
    "z": Operand(np.array([0.003, 0.1, 4.0])),
}


def evaluate_text(text):
    return parse_expression(text).evaluate(COLUMNS.__getitem__, 3, "Planck15")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2.5*log10(a) + 1e1", [10, 7.5, NAN]),
        ("a/b", [NAN, 5, NAN]),
        ("2*b^2 − b**2", [0, 4, 25]),
        ("a^0", [1, 1, NAN]),
        ("a>0.5 & b<1", [1, 0, 0]),
        ("a>5 OR b>1", [0, 1, 1]),
        ("not a>5", [1, 0, NAN]),
        ("0 < b <= 2", [0, 1, 0]),
        ("b = 2", [0, 1, 0]),
        ("`g-r` * 10", [5, 6, 7]),
        ("class == 'e'", [1, 0, NAN]),
        ("where(missing(a), b, max(a, 3))", [3, 10, 5]),
        ("mag(jansky)", [0, 23.9, NAN]),
        ("mag(maggies)", [22.5, 17.5, NAN]),
        ("mag(a, 20)", [20, 17.5, NAN]),
        ("distmod(z)", Planck15.distmod([0.003, 0.1, 4.0]).value),
        ("9**9**9**9", [NAN] * 3),
    ],
)
def test_expression_gives_known_values(text, expected):
    np.testing.assert_allclose(evaluate_text(text), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('x')", "no function open"),
        ("log(a)", "use log10, ln"),
        ("a.b", "only"),
        ("a[0]", "only"),
        ("[a]", "only"),
        ("a % 2", "only"),
        ("a # b", "not a column or an expression"),
        ("a b", "backquotes"),
        ("", "not a column or an expression"),
        ("class + 1", "text can only be compared"),
        ("'x' * 1000000", "text can only be compared"),
        ("mag(a)", "zero point"),
        ("distmod(z * 3e5)", "not a velocity"),
        ("min(a)", "takes 2 arguments"),
        ("a" + "+a" * 150, "100 operations"),
        ("(" * 240 + "a" + ")" * 240, "not a column or an expression"),
        ("a" * 501, "500 characters"),
    ],
)
def test_expression_refuses_anything_else(text, message):
    with pytest.raises(InputError, match=message):
        evaluate_text(text)
