"""How a text table is laid out: its separator, its header, and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from starmass.catalog.columns.roles import is_id_name, is_role_name
from starmass.catalog.columns.values import MISSING_VALUE_TOKENS
from starmass.catalog.io.comments import (
    ColumnLabel,
    extract_comment_units,
    parse_header_line,
    parse_legend,
    strip_brackets,
)
from starmass.catalog.io.size_limits import MAX_LINE_LENGTH, build_long_line_error
from starmass.errors import InputError

SEPARATORS = ("\t", ";", "|", ",", " ")  # the least likely to occur by chance first
# What spreadsheets put for an error, in any language: #N/A, #NV, #DIV/0!, #NAME?, #¡VALOR!, ####.
CELL_ERROR_PATTERN = r"#(?:[Nn]/?[AaBDV]|Н/Д|I/T|[¡¿]?[A-ZÀ-ÞА-Я/0_]{3,}[!?]|##+)"
# A comment, a rule or an empty row.
NON_DATA_LINE_PATTERN = re.compile(
    rf"""\s*(?=#)(?!{CELL_ERROR_PATTERN}[\t;|,]"""
    rf"""|(?!##){CELL_ERROR_PATTERN} +\S*[-+\d#])#|[-=+|:;,"`#\s]*$"""
)
NUMBER_PATTERN = re.compile(r"[-+−]?([.,]?\d[\d.,]*([eEdD][-+−]?\d+)?|\d+[: ]\d\d[: ]\d\d(\.\d*)?)")
LABEL_PATTERN = re.compile(r"0\d+|-?\d{16,}")  # digits that a number would not keep
GROUPED_NUMBER_PATTERN = r"[-+−]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
DECIMAL_COMMA_PATTERN = r"[-+−]?(?:\d+|\d{1,3}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE][-+]?\d+)?"

Rows = dict[int, list[str]]  # by line number, from 0


class NoTableError(InputError):
    """The text holds no table."""


class Layout(NamedTuple):
    separator: str  # a space stands for any run of white space
    names: list[str]
    units: dict[str, str]
    descriptions: dict[str, str]
    header: str | None  # the line, as it stands in the file
    first_line: int
    text_columns: list[int]  # to be read as text, whatever they look like
    decimal: str


def find_layout(file: TextIO, name: str, separators: Sequence[str] = SEPARATORS) -> Layout:
    """Infer the layout from the first 200 rows of the file called `name`."""
    lines: list[str] = []
    content: dict[int, str] = {}
    while len(content) < 200 and (line := file.readline(MAX_LINE_LENGTH)):
        if len(line) == MAX_LINE_LENGTH:
            raise build_long_line_error(name)
        if not NON_DATA_LINE_PATTERN.match(line):
            content[len(lines)] = line
        lines.append(line)
    separator = _detect_separator(list(content.values()), separators)
    rows = {number: split_line(line, separator) for number, line in content.items()}
    width = _find_modal_width(list(rows.values()))
    full_rows = [row for row in rows.values() if len(row) == width]
    body = full_rows[min(3, len(full_rows) // 2) :]  # below any title, names and units
    numeric = [k for k, cells in enumerate(zip(*body, strict=True)) if _score_numeric(cells) > 0]
    numeric = numeric or list(range(width))
    start = next((n for n, row in rows.items() if _score_numeric(row, numeric) > 0), None)
    if start is None:
        raise NoTableError(f"{name} has no rows of numbers: it is empty, or not a table.")

    data = [row for number, row in rows.items() if number >= start and len(row) == width]
    header, start, labels = _parse_preamble(
        lines[:start], rows, data or [rows[start]], numeric, separator, name
    )
    names = [label.name for label in labels]
    units = {label.name: label.unit for label in labels if label.unit}
    descriptions = {label.name: label.description for label in labels if label.description}
    columns = [[row[k] for row in data if row[k] not in MISSING_VALUE_TOKENS] for k in range(width)]
    text = [
        k
        for k, cells in enumerate(columns)
        if is_id_name(names[k]) or any(LABEL_PATTERN.fullmatch(c) or ":" in c for c in cells)
    ]
    cells = [cell for k in range(width) if k not in text for cell in columns[k]]
    decimal = _detect_decimal_mark(cells, separator, name)
    header_line = None if header is None else lines[header]
    return Layout(separator, names, units, descriptions, header_line, start, text, decimal)


def _parse_preamble(
    lines: list[str],
    rows: Rows,
    data: list[list[str]],
    numeric: list[int],
    separator: str,
    name: str,
) -> tuple[int | None, int, list[ColumnLabel]]:
    """Return the header's line index, the first data line's, and each column's label.

    `lines` are those above the first row of numbers, and `numeric` indexes the numeric columns.
    """
    width, start = len(data[0]), len(lines)
    legend = parse_legend(lines, width)
    preamble = {
        n: rows.get(n) or split_line(line.lstrip("# \t"), separator)
        for n, line in enumerate(lines)
        if n not in legend
    }
    reparsed = {}
    for n, cells in preamble.items():
        labels = parse_header_line(lines[n], width) or []
        names, aligned_names = [label.name for label in labels], _align_names(cells, data) or []
        if names not in ([], cells) and _count_role_names(names) > _count_role_names(aligned_names):
            reparsed[n], preamble[n] = labels, names
    header = _find_header(preamble, set(rows), data)
    with_roles = [n for n, cells in preamble.items() if any(map(is_role_name, cells))]
    if legend and header not in rows and header not in with_roles:
        header = None
    labels = list(legend.values()) or [ColumnLabel("")] * width
    names, row_units = [label.name for label in labels], {}
    if header is not None:
        names, labels = _align_names(preamble[header], data) or [], reparsed.get(header, labels)
        # Rows of units or types follow the header; rows with nothing but an id are data.
        measured = [k for k in numeric if not is_id_name(names[k])]
        extra = [n for n in rows if header < n < start and _score_numeric(rows[n], measured) < 0]
        row_units = dict(zip(names, rows[extra[0]], strict=False)) if extra else {}
        start = max([header, *extra]) + 1
    elif not legend and (header_lines := [n for n in with_roles if n in rows]):
        index = header_lines[-1]
        raise InputError(
            f"The header of {name}, on line {index + 1}, has {len(preamble[index])} names, but "
            f"its rows have {width} cells. Quote any name or value that holds the separator."
        )
    units = {column: strip_brackets(unit) for column, unit in row_units.items()}
    units |= extract_comment_units((lines[n] for n in preamble if n != header), names)
    labels = [
        ColumnLabel(column, label.unit or units.get(column, ""), label.description)
        for column, label in zip(names, labels, strict=True)
    ]
    return header, start, labels


def _count_role_names(names: Iterable[str]) -> int:
    return sum(map(is_role_name, names))


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [
        "" if "#" in c and re.fullmatch(CELL_ERROR_PATTERN, c.strip()) else c.strip() for c in cells
    ]


def is_data_row(line: str, layout: Layout) -> bool:
    """Return whether a line has as many cells as a row, and more numbers than words."""
    cells = split_line(line, layout.separator)
    return len(cells) == len(layout.names) and _score_numeric(cells) > 0


def _detect_separator(lines: list[str], separators: Sequence[str]) -> str:
    """Return the first separator that gives 70% of the lines one width, or else the best one."""
    agreement = {}
    for separator in separators:
        rows = [split_line(line, separator) for line in lines[-50:]]
        width = _find_modal_width(rows)
        consistent = [row for row in rows if len(row) == width > 1]
        has_numbers = any(NUMBER_PATTERN.fullmatch(cell) for row in consistent for cell in row)
        agreement[separator] = min(len(consistent) / len(rows), 0.7) if has_numbers else 0
    return max(agreement, key=agreement.__getitem__)


def _find_modal_width(rows: list[list[str]]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _score_numeric(row: Sequence[str], indices: Sequence[int] | None = None) -> int:
    """Return the count of numeric cells minus that of text cells, at `indices` or in all."""
    indices = range(len(row)) if indices is None else indices
    cells = [row[k] for k in indices if k < len(row) and row[k] not in MISSING_VALUE_TOKENS]
    number_count = sum(bool(NUMBER_PATTERN.fullmatch(cell)) for cell in cells)
    return 2 * number_count - len(cells) if len(row) > max(indices, default=0) / 2 else -1


def _find_header(preamble: Rows, uncommented: set[int], data: list[list[str]]) -> int | None:
    """Return the index of the header line among titles, comments and units."""

    def score_line(index: int) -> tuple[int, ...]:
        names, is_row = set(preamble[index]) - {""}, index in uncommented
        exact = len(preamble[index]) == len(data[0])
        return exact or is_row, _count_role_names(names), is_row, len(names), -index * is_row

    candidates = [
        index
        for index, row in preamble.items()
        if _align_names(row, data) and re.search(r"[^\W\d_]", "".join(row))
    ]
    return max(reversed(candidates), key=score_line, default=None)


def _align_names(names: list[str], data: list[list[str]]) -> list[str] | None:
    """Return one name for each cell of a row, allowing for a separator at the end of a line."""
    width = len(data[0])
    if len(names) >= width:
        return None if any(names[width:]) else names[:width]
    if not any(cell for row in data for cell in row[len(names) :]):
        return names + [""] * (width - len(names))
    has_row_numbers = [row[0] for row in data] == [str(index + 1) for index in range(len(data))]
    return ["row", *names] if has_row_numbers and len(names) == width - 1 else None  # as R writes


def _detect_decimal_mark(cells: list[str], separator: str, name: str) -> str:
    with_comma = [
        cell for cell in cells if "," in cell and re.fullmatch(DECIMAL_COMMA_PATTERN, cell)
    ]
    comma_count = sum(not re.fullmatch(GROUPED_NUMBER_PATTERN, cell) for cell in with_comma)
    point_count = sum(
        bool(re.fullmatch(r"[^.]*\d\.(\d{1,2}|\d{4,})([eE].*)?", cell)) for cell in cells
    )
    if comma_count > point_count or (with_comma and not point_count and separator == ";"):
        return ","
    if with_comma and not any("." in cell for cell in cells):
        raise InputError(
            f"In {name}, the comma in {with_comma[0]} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no grouping."
        )
    return "."
