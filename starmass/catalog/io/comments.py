"""Column names and units that a text table gives in its header or in comments."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from starmass.catalog.columns.roles import is_role_name

UNIT_WORD_PATTERN = re.compile(
    r"(?i:deg(ree)?s?|°|rad(ian)?s?|arc(sec|min)|(ab)?mag|dex|[cp]?[kmg]?pc|km|m?sun|m?sol(ar)?|"
    r"solmass|mass(es)?|m?odot|m[☉⊙o]?|[☉⊙]|[mun]?jy|[gm]?yr|s|hours?|(little)?h|log|lg|ln|ab|e|x)"
)
NO_UNIT_PATTERN = re.compile(r"(?i)[-–—._1]*|none|n/?a|unitless|dimensionless")
LABEL_PATTERN = re.compile(r"(?i)^(col(umn)?s?|fields?|names?|units?)\s*[:=]\s*")
# A run of characters in which white space and separators occur only inside brackets.
TOKEN_PATTERN = re.compile(r"(?:\[[^\[\]]*\]|\((?:[^()]|\([^()]*\))*\)|[^\s,;|])+")
BRACKETED_PATTERN = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)")
# The spaces in 1e10 Msun, log Msun, h^-1 Mpc and Mpc / h, which do not separate two units.
SPACE_IN_UNIT_PATTERN = re.compile(
    r"\b(10[\^+]\d+|1[eE]\+?\d+|log(?:10)?|h\^?-\d) (?=[ckM])| (?=/)|(?<=/) "
)
COLUMN_NUMBER = r"(?i:col(?:umn)?\.?\s*)?[(\[]?(?P<number>\d{1,4})(?:[)\].:=]|(?=\s))[\s:=–-]*"
LEGEND_LINE_PATTERN = re.compile(rf"{COLUMN_NUMBER}(?P<text>[^\W\d].*)")
MAX_COMMENT_LENGTH = 300  # a longer comment is not the description of one column


class ColumnLabel(NamedTuple):
    name: str
    unit: str = ""
    description: str = ""


def strip_comment_mark(line: str) -> str:
    return line.lstrip("#%! \t").strip()


def strip_brackets(text: str) -> str:
    """Remove the brackets that enclose all of `text`: [deg] is deg, and log(Msun) stays."""
    return match[1] or match[2] or "" if (match := BRACKETED_PATTERN.fullmatch(text)) else text


def parse_header_line(line: str, width: int) -> list[ColumnLabel] | None:
    """Return `width` labels from a header whose cells do not line up with those of the rows.

    It may have units apart from the names (``ra [deg] dec [deg]``), column numbers (``(1) id
    (2) ra``), a label (``Columns: id ra``) or another separator.
    """
    text = LABEL_PATTERN.sub("", strip_comment_mark(line))
    numbers = list(re.finditer(rf"(?<![^\s,;|]){COLUMN_NUMBER}", text))
    if _is_column_sequence([int(match["number"]) for match in numbers], width):
        text = re.sub(rf"(?<![^\s,;|]){COLUMN_NUMBER}", "", text)
    labels: list[ColumnLabel] = []
    for token in TOKEN_PATTERN.findall(text):
        if labels and BRACKETED_PATTERN.fullmatch(token):
            labels[-1] = labels[-1]._replace(unit=strip_brackets(token))
        else:
            labels.append(ColumnLabel(token))
    return labels if len(labels) == width else None


def parse_legend(lines: Sequence[str], width: int) -> dict[int, ColumnLabel]:
    """Return, by line index, the labels of a list that numbers all columns from 0 or from 1."""
    entries: dict[int, re.Match[str]] = {}
    for index, line in enumerate(lines):
        if match := LEGEND_LINE_PATTERN.fullmatch(strip_comment_mark(line)):
            entries[index] = match
    indices, numbers = list(entries), [int(match["number"]) for match in entries.values()]
    starts = (k for k, n in enumerate(numbers) if n < 2)
    start = next((k for k in starts if _is_column_sequence(numbers[k : k + width], width)), None)
    if start is None:
        return {}
    texts = {index: entries[index]["text"] for index in indices[start : start + width]}
    first_words = [text.split()[0].rstrip(":,;=") for text in texts.values()]
    legend = {}
    for (index, text), word in zip(texts.items(), first_words, strict=True):
        unit = _find_unit(text.removeprefix(word))
        phrase = " ".join(re.sub(r"\s[\[(].*", "", text).removesuffix(unit).split())
        is_phrase = is_role_name(phrase) or first_words.count(word) > 1
        description = re.sub(r"^\S+(\s{2,}|\t|\s*[:=]\s*|\s[-–]\s)", "", text)
        legend[index] = ColumnLabel(
            phrase if is_phrase else word,
            unit,
            description if " " in phrase else "",
        )
    return legend


def extract_comment_units(comments: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Return the units in a comment with one for each column, or in those that name a column."""
    units: dict[str, str] = {}
    known_names = set(names)
    for comment in comments:
        text = LABEL_PATTERN.sub("", comment.lstrip("#%! ").rstrip(" \r\n"))  # tabs delimit cells
        if row_units := _parse_unit_row(text, len(names)):
            units |= dict(zip(names, row_units, strict=True))
        elif len(text) <= MAX_COMMENT_LENGTH:
            for clause in re.split(r"[,;]\s*(?=\S+\s*(?:[:=\[]|in\b))", text.strip()):
                match = re.fullmatch(r"([^\s:=]+)[\s:=]+(.*)", clause)
                if match and match[1] in known_names and not known_names & {*match[2].split()[:2]}:
                    units[match[1]] = _find_unit(match[2]) or units.get(match[1], "")
    return {name: unit for name, unit in units.items() if unit}


def is_unit_list(comment: str) -> bool:
    """Return whether a comment has two or more units, and few other words."""
    tokens = TOKEN_PATTERN.findall(LABEL_PATTERN.sub("", strip_comment_mark(comment)))
    stated = [token for token in tokens if not NO_UNIT_PATTERN.fullmatch(strip_brackets(token))]
    return sum(map(_is_unit, stated)) > max(1, 0.6 * len(stated))


def _is_column_sequence(numbers: list[int], width: int) -> bool:
    return numbers in (list(range(width)), list(range(1, width + 1)))


def _is_unit(text: str) -> bool:
    words = re.findall(r"(?:[^\W\d_]|[☉⊙°])+", text)
    return bool(words) and all(map(UNIT_WORD_PATTERN.fullmatch, words))


def _parse_unit_row(text: str, width: int) -> list[str] | None:
    """Return the cells of a comment if it has `width`, and most are units or placeholders."""
    rows = [
        next(csv.reader([text], delimiter=mark, skipinitialspace=True), []) for mark in ",;|\t "
    ]
    for cells in (*rows, TOKEN_PATTERN.findall(SPACE_IN_UNIT_PATTERN.sub(r"\1", text))):
        cells = [strip_brackets(cell.strip()) for cell in cells]
        stated = [cell for cell in cells if not NO_UNIT_PATTERN.fullmatch(cell)]
        if len(cells) == width and sum(map(_is_unit, stated)) > len(stated) / 2:
            return [cell if cell in stated else "" for cell in cells]
    return None


def _find_unit(description: str) -> str:
    """Return the unit that a description is, or has in brackets or after "in"."""
    text = description.strip(" \t.:=")
    candidates = [strip_brackets(text)]
    candidates += [match[1] or match[2] or "" for match in BRACKETED_PATTERN.finditer(text)][::-1]
    candidates += re.findall(r"\bin (?:units of )?(?:comoving )?([^,;]+)", text)
    return next(filter(_is_unit, candidates), "")
