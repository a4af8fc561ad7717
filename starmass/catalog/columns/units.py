"""Reading units, and positions in sexagesimal."""

import re
import unicodedata

import numpy as np
import pandas as pd

from starmass.catalog.cosmology import get_cosmology

SEXAGESIMAL_PATTERN = (
    r"^(?P<sign>[-+−]?)\s*(?P<whole>\d{1,3})(?P<mark>[:hd° ])\s*(?P<minutes>\d{1,2}(?:\.\d*)?)"
    r"""(?:[:m'′ ]\s*(?P<seconds>\d{1,2}(?:\.\d*)?))?[ms'′"″]?$"""
)
VALUE_WITH_UNIT_PATTERN = re.compile(
    r"(?P<number>[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|NaN) *"
    r"""(?P<unit>mag|dex|deg|°|rad|h|arcsec|arcmin|″|′|[kM]?pc(?:/h)?|km/s|[GM]yr|[mu]?Jy|%|"""
    r"M_?sun|solMass|M[☉⊙])"
)
SUPERSCRIPT_PATTERN = re.compile(r"[⁺⁻]?[⁰¹²³⁴-⁹]+")
LITTLE_H_PATTERN = re.compile(
    r"(?P<per>/\s*)?(?:little|(?<![a-gi-z])|(?<=pc)|(?<=sun))h_?(?P<of>100|[5-9]\d)?(?![a-z])"
    r"\s*(?:\^?\(?(?P<power>[-+]?\d)\)?(?!\d))?"
)
UNIT_SPELLINGS = {
    r"(?i)\b(comoving|physical|proper)\b|[\[\]]": "",
    r"(?i)^(M|mass)_?(\*|star)? ?/ ?(?=\S)": "",  # as in log(M*/Msun)
    r"(?i)M_? ?(sun|solar|sol|odot|☉|⊙|o\b)|solar ?mass(es)?|solmass": " solMass",
    r"^k solMass": "1e3 solMass",  # CDS's prefixes, as in GMsun
    r"^M solMass": "1e6 solMass",
    r"^G solMass": "1e9 solMass",
    r"^(solMass) *[*×x] *(1[e0].*)": r"\2 \1",
    # 10^10, CDS's 10+10, and 1010 from a superscript that was pasted as text. 1000 is a number.
    r"^10(?:\^\(?|(?=[-+]|(?:[6-9]|1[0-5])(?![\d.])))([-+]?\d+)\)?": r"1e\1 ",
    r"^([\d.]+) ?[x×*] ?10\^?([-+]?\d+)": r"\1e\2 ",
    r"(?<=\d) *[x×*.] *(?=[A-Za-df-z])|(?<=\d)(?=[cp]?[kM]pc)": " ",
    r"(?i)^(h|hrs?|hours?|h:m:s)$": "hourangle",
    r"(?i)^(degrees?|degs?|°|d:m:s)$": "deg",
    r"(?i)^radians?$": "rad",
    r"(?i)\b[cp]?mpc": "Mpc",  # comoving or proper
    r"(?i)\b[cp]?kpc": "kpc",
    r"(?i)^km ?/ ?s(ec)?$|^kms$|^km[ .]s\^?-1$": "km/s",
}


def parse_sexagesimal(text: pd.Series, is_ra: bool) -> np.ndarray | None:
    """Return degrees for text such as 12:30:45.6 or −05 12 30, or None for other text."""
    text = text.astype("str").str.strip()
    if not text.dropna().head(1000).str.match(SEXAGESIMAL_PATTERN).mean() > 0.8:
        return None
    parts = text.astype("string[pyarrow]").str.extract(SEXAGESIMAL_PATTERN).replace("", None)
    leading, minutes, seconds = parts[["whole", "minutes", "seconds"]].astype(float).to_numpy().T
    angle = leading + minutes / 60 + np.nan_to_num(seconds) / 3600
    in_hours = is_ra and np.nanmax(leading) < 24 and not parts["mark"].isin(["d", "°"]).any()
    return np.where(parts["sign"].isin(["-", "−"]), -angle, angle) * (15 if in_hours else 1)


def split_unit(column: pd.Series) -> tuple[pd.Series, str] | None:
    """Return the numbers, as text, and the unit, if each cell has the same one: 17.3 mag."""
    cells = column.dropna() if pd.api.types.is_string_dtype(column) else column.iloc[:0]
    if cells.empty or not VALUE_WITH_UNIT_PATTERN.fullmatch(cells.iloc[0]):
        return None
    parts = cells.str.extract(f"^{VALUE_WITH_UNIT_PATTERN.pattern}$")
    if parts["unit"].nunique(dropna=False) > 1:
        return None
    return parts["number"].reindex(column.index), parts["unit"].iloc[0]


def parse_unit(text: str, target: str, cosmology: str) -> tuple[float, str | None] | None:
    """Read a unit as astronomers write it, such as `Msun/h^2`, `[solMass]` or `h^-1 kpc`.

    Parameters
    ----------
    text : str
    target : str
        The astropy unit to convert to. For "deg", h is an hour; otherwise it is H0/100.
    cosmology : str

    Returns
    -------
    (float, str or None), or None
        The factor to `target`, and "log10" or "ln" if the values are logarithms. None if the text
        is no unit of that kind.
    """
    if not (
        text := unicodedata.normalize("NFKC", SUPERSCRIPT_PATTERN.sub(r"^\g<0>", text)).strip()
    ):
        return None
    from astropy import units  # slow to import

    text = re.sub(r"[{}$\\]", "", text).replace("−", "-").replace("**", "^")
    scale, factor = None, 1.0
    if logarithm := re.fullmatch(r"(?i)(dex|log_?10|log|lg|ln|(?=\[))\s*[(\[]?(.*?)[)\]]?", text):
        scale, text = "ln" if logarithm[1].lower() == "ln" else "log10", logarithm[2] or target
    if target != "deg" and (h := LITTLE_H_PATTERN.search(text)):
        power = float(h["power"] or 1) * (-1 if h["per"] else 1)
        factor = (get_cosmology(cosmology).h / (int(h["of"] or 100) / 100)) ** power
        text = f"{text[: h.start()]} {text[h.end() :]}"
    for pattern, replacement in UNIT_SPELLINGS.items():
        text = re.sub(pattern, replacement, re.sub(r"^[ *×x]+|^ *\.(?!\d)|[ .*×]+$", "", text))
    text = f"{text} {target}" if re.fullmatch(r"[\d.e+]*", text) and scale else text
    text = f"{text} solMass" if re.fullmatch(r"1e\+?\d+", text) else text
    stated = units.Unit(text, parse_strict="silent")
    if isinstance(stated, units.UnitBase) and stated.is_equivalent(target):
        return float(factor * stated.to(target)), scale
    return None


def merge_sexagesimal_columns(raw: pd.DataFrame) -> pd.DataFrame:
    """Join a journal table's RAh, RAm, RAs and DE-, DEd, DEm, DEs into RAdeg and DEdeg."""
    names = {name.lower().replace("_", "").replace("dec", "de"): name for name in raw.columns}
    for joined, parts, degrees in (("RAdeg", "rah ram ras", 15), ("DEdeg", "ded dem des", 1)):
        columns = [names[part] for part in parts.split() if part in names]
        if len(columns) < 2 or parts[:3] not in names or joined in raw:
            continue
        fields = raw[columns].apply(pd.to_numeric, errors="coerce").astype(float)
        angle = (fields.abs() / [1, 60, 3600][: len(columns)]).sum(axis=1, skipna=False) * degrees
        is_south = np.signbit(fields[columns[0]])  # −00 too
        for sign in (names[k] for k in ("de-", "design") if k in names and joined == "DEdeg"):
            is_south, columns = raw[sign].astype("str").str.contains("[-−]"), [*columns, sign]
        raw = raw.drop(columns=columns).assign(**{joined: angle.mask(is_south, -angle)})
    return raw
