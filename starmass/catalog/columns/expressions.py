"""Column expressions: parsed against a list of allowed operations, and never run as code."""

import ast
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from starmass.catalog.cosmology import get_cosmology
from starmass.errors import InputError

MAX_EXPRESSION_LENGTH, MAX_OPERATIONS = 500, 100
AB_ZERO_POINT = 8.9  # the magnitude of 1 Jy
MAX_REDSHIFT = 20.0
TOKEN_PATTERN = re.compile(
    r"""(?P<literal>"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"""
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?|(?P<symbol>[<>=!]=|&&|\|\||\S)"
)
KEYWORDS = ("and", "or", "not")
# Python gives & and | a higher precedence than a comparison, so they become `and` and `or`.
SYMBOLS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not", "^": "**"}
SYMBOLS |= {"=": "==", "−": "-", "≤": "<=", "≥": ">=", "×": "*", "#": "?"}
ARITHMETIC: dict[type, Callable] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply}
ARITHMETIC |= {ast.Div: np.divide, ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive}
COMPARISONS: dict[type, Callable] = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Eq: np.equal}
COMPARISONS |= {ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.NotEq: np.not_equal}
# Each function's minimum and maximum number of arguments. `_Evaluator` defines those with None.
FUNCTIONS: dict[str, tuple[Callable | None, int, int]] = {
    "log10": (np.log10, 1, 1),
    "ln": (np.log, 1, 1),
    "exp": (np.exp, 1, 1),
    "sqrt": (np.sqrt, 1, 1),
    "abs": (np.abs, 1, 1),
    "min": (np.minimum, 2, 2),
    "max": (np.maximum, 2, 2),
    "where": (lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b)), 3, 3),
    "missing": (lambda values: np.isnan(values) * 1.0, 1, 1),
    "mag": (None, 1, 2),
    "distmod": (None, 1, 1),
}


class Operand(NamedTuple):
    """A column's values (n,), which are floats or text, and its unit."""

    values: np.ndarray | pd.Series
    unit: str = ""


@dataclass(frozen=True)
class Expression:
    """A parsed expression.

    Attributes
    ----------
    text : str
    tree : ast.expr
        Its names are "c" and an index into `names`.
    names : tuple of str
        The columns that it reads.
    """

    text: str
    tree: ast.expr
    names: tuple[str, ...]

    @property
    def is_condition(self) -> bool:
        is_negation = isinstance(getattr(self.tree, "op", None), ast.Not)
        return (
            is_negation or isinstance(self.tree, ast.Compare | ast.BoolOp) or self._calls("missing")
        )

    @property
    def unit(self) -> str:
        return "mag" if self._calls("mag", "distmod") else "dex" * self._calls("log10")

    def _calls(self, *names: str) -> bool:
        return isinstance(self.tree, ast.Call) and getattr(self.tree.func, "id", "") in names

    def evaluate(
        self, read_column: Callable[[str], Operand], row_count: int, cosmology: str
    ) -> np.ndarray:
        """Return the values (n,). A condition gives 0 or 1, and anything undefined gives NaN."""
        evaluator = _Evaluator(self, [*map(read_column, self.names)], cosmology)
        with np.errstate(all="ignore"):
            return evaluator.compute_numbers(self.tree) + np.zeros(row_count)


@functools.lru_cache(maxsize=256)
def parse_expression(text: str) -> Expression:
    """Parse up to 500 characters and 100 operations. Backquotes enclose an irregular name."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"An expression takes at most {MAX_EXPRESSION_LENGTH} characters, not {len(text):,}."
        )
    names: dict[str, str] = {}

    def translate_token(match: re.Match) -> str:
        name = match["quoted"] or match["name"]
        if match["symbol"] or match["literal"]:
            return SYMBOLS.get(match[0], match[0])
        if not match["quoted"] and (match["call"] or name.lower() in KEYWORDS):
            return match[0].lower()
        return names.setdefault(name, f"c{len(names)}")

    source = " ".join(map(translate_token, TOKEN_PATTERN.finditer(text))).replace("* *", "**")
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, ValueError, MemoryError, RecursionError:
        raise InputError(
            f"{text!r} is not a column or an expression. Put a name that has spaces or signs in "
            "backquotes."
        ) from None
    operation_types = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.cmpop, ast.Call)
    if sum(isinstance(node, operation_types) for node in ast.walk(tree)) > MAX_OPERATIONS:
        raise InputError(f"An expression takes at most {MAX_OPERATIONS} operations.")
    return Expression(text, tree, tuple(names))


@dataclass(frozen=True)
class _Evaluator:
    expression: Expression
    operands: list[Operand]
    cosmology: str

    def compute_numbers(self, node: ast.expr) -> Any:
        """Return a node's floats, with NaN for anything that is not finite."""
        if isinstance(values := self._compute_node(node), pd.Series | str):
            raise self._build_error("text can only be compared, by == or !=, with text in quotes")
        return np.where(np.isfinite(values), values, np.nan)

    def _compute_node(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.operands[int(name[1:])].values
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int() | float() as number):
                return np.float64(str(number))
            case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
                first, second = self.compute_numbers(left), self.compute_numbers(right)
                return ARITHMETIC[type(operator)](first, second) + 0 * (first + second)  # NaN**0
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self._compute_truth(operand)
            case ast.UnaryOp(operator, operand) if type(operator) in ARITHMETIC:
                return ARITHMETIC[type(operator)](self.compute_numbers(operand))
            case ast.BoolOp(operator, operands):
                return _combine_truths(
                    [*map(self._compute_truth, operands)], type(operator) is ast.Or
                )
            case ast.Compare(left, operators, rest) if {*map(type, operators)} <= {*COMPARISONS}:
                pairs = zip(operators, pairwise([left, *rest]), strict=True)
                return _combine_truths([self._compare(op, *pair) for op, pair in pairs], False)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call_function(name, arguments)
        raise self._build_error(
            "only + - * / **, comparisons, and, or, not and functions are allowed"
        )

    def _compute_truth(self, node: ast.expr) -> Any:
        return np.abs(np.sign(self.compute_numbers(node)))

    def _compare(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Any:
        if isinstance(left, ast.Constant) and isinstance(left.value, str):
            left, right = right, left
        if isinstance(right, ast.Constant) and isinstance(text := right.value, str):
            column = self._compute_node(left)
            if isinstance(column, pd.Series) and isinstance(operator, ast.Eq | ast.NotEq):
                cells = column.astype("str").str.strip().str.lower().replace("", None)
                is_true = (cells == text.strip().lower()) == isinstance(operator, ast.Eq)
                return np.where(cells.isna(), np.nan, is_true)
        first, second = self.compute_numbers(left), self.compute_numbers(right)
        return np.where(
            np.isnan(first + second), np.nan, COMPARISONS[type(operator)](first, second)
        )

    def _call_function(self, name: str, nodes: list[ast.expr]) -> Any:
        if name not in FUNCTIONS:
            raise self._build_error(f"there is no function {name}; use {', '.join(FUNCTIONS)}")
        function, min_count, max_count = FUNCTIONS[name]
        if not min_count <= len(nodes) <= max_count:
            counts = " or ".join(map(str, range(min_count, max_count + 1)))
            raise self._build_error(f"{name} takes {counts} arguments, not {len(nodes)}")
        values, *others = map(self.compute_numbers, nodes)
        if name == "mag":
            zero_point = others[0] if others else self._get_zero_point(nodes[0])
            return zero_point - 2.5 * np.log10(values)
        return function(values, *others) if function else self._compute_modulus(values)

    def _get_zero_point(self, node: ast.expr) -> float:
        """Return the AB magnitude of a flux of 1 in the unit that a column states."""
        from astropy import units

        name = self.operands[int(node.id[1:])].unit if isinstance(node, ast.Name) else ""
        unit = units.Unit(re.sub(r"(?i)^nanomagg(y|ies)$", "nmgy", name), parse_strict="silent")
        equivalency = units.zero_point_flux(3631 * units.Jy)
        if not name or not unit.is_equivalent(units.Jy, equivalency):
            raise self._build_error(
                "the flux states no unit, so give mag its zero point: mag(flux, 22.5) for "
                "nanomaggies, 23.9 for µJy, or 8.9 for Jy"
            )
        return AB_ZERO_POINT - 2.5 * np.log10(unit.to(units.Jy, equivalencies=equivalency))

    def _compute_modulus(self, redshift: np.ndarray) -> np.ndarray:
        """Interpolate astropy's distance modulus, whose integral is slow for a million rows."""
        if np.any(redshift > MAX_REDSHIFT) and np.nanmedian(redshift) > MAX_REDSHIFT:
            raise self._build_error("distmod takes a redshift, not a velocity: write redshift")
        grid = np.geomspace(1e-6, MAX_REDSHIFT, 2000)
        moduli = get_cosmology(self.cosmology).distmod(grid).value
        return np.interp(np.log(redshift), np.log(grid), moduli, np.nan, np.nan)

    def _build_error(self, reason: str) -> InputError:
        return InputError(f"{self.expression.text!r} cannot be computed: {reason}.")


def _combine_truths(truths: list[np.ndarray], is_disjunction: bool) -> np.ndarray:
    """Return the `and` or the `or` of 0, 1 and NaN. One decisive operand overrules a NaN."""
    stacked, decisive = np.array(np.broadcast_arrays(*truths)), float(is_disjunction)
    return np.where((stacked == decisive).any(axis=0), decisive, stacked.max(axis=0))
