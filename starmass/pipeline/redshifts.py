"""Which galaxies have redshifts too imprecise for the cosmic web."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from debias import Note
from features.constants import SPEED_OF_LIGHT
from features.design.bands import compute_nanmedian, find_nearest_band
from starmass.catalog import Catalog, Question
from starmass.catalog.columns.roles import (
    FRAME,
    GROUP_PATTERN,
    VELOCITY,
    ColumnMetadata,
    extract_column_metadata,
    normalize_name,
)
from starmass.catalog.columns.units import parse_unit
from starmass.catalog.columns.variables import (
    Variable,
    list_variable_columns,
    read_variable,
    to_categorical,
)
from starmass.catalog.cosmology import get_cosmology
from starmass.errors import InputError
from starmass.formatting import format_name_list

if TYPE_CHECKING:  # features.geometry.redshift_quality is slow to import
    from features.geometry.redshift_quality import ClosePairs

type Exclusion = tuple[np.ndarray, str]  # a row mask, and its criterion as text

SETTING, NOTE_CODE = "rough_redshifts", "rough-redshifts"
MAX_CLASSES = 12
MIN_BAND_ERROR = 5e-4  # mag; smaller errors are not those of a magnitude
MAX_FRAME_OFFSET = 0.002  # in z, between one redshift's values in two rest frames
MIN_RELATIVE_SCORE = 0.95  # of the conditions this near the best, the least exclusive is offered
DERIVED_PENALTY = 1.1  # scales the row count of a derived column, so the file's own win ties
TYPICAL_AGREEMENT = 0.9  # spectroscopic surveys give at least this
DERIVED_PREFIXES = ("has_mass", "mag_from_")
SOLAR_MAGNITUDE, MASS_TO_LIGHT = 4.65, 2.0  # in the r band

# Patterns for names after `normalize_name`.
REDSHIFT = rf"(spec|best)?(z|redshift)(spec|sp|best|{FRAME})?"
ERROR_PREFIX = "error|err|e|unc|sigma|sig|delta|d"  # longest first
ERROR_SUFFIX = "e|err|error|unc|uncertainty|sig|sigma|std"
FLAG_WORD = "flags?|q|qf|qual|quality|conf|confidence|type|source|src|origin|ref|method|status"
WARNING_FLAG = rf"{REDSHIFT}warn(ing)?s?(noqso)?"
QUALITY_FLAG = rf"n?q|qop|{REDSHIFT}(q|qual|quality)(flag)?|(q|qual|quality){REDSHIFT}"
PHOTOMETRIC_FLAG = r"(is|use|used)(photo?z|zphot|photometric)|(photo?z|zphot)used"
SPECTROSCOPIC_FLAG = r"(is|has|use)(specz|zspec|spec|spectrum|spectroscopic)"
OTHER_FLAG = rf"{REDSHIFT}({FLAG_WORD})|(f|r|{FLAG_WORD}){REDSHIFT}|(photo?z|zphot)flag"
ANY_FLAG = "|".join([WARNING_FLAG, QUALITY_FLAG, PHOTOMETRIC_FLAG, SPECTROSCOPIC_FLAG, OTHER_FLAG])
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)
# Patterns for a UCD and a description.
ERROR_UCD = r"stat\.error;(src\.redshift|spect\.dopplerveloc)"
ERROR_TEXT = (
    r"(error|uncertainty) (on|in|of) (the )?(\S+ )?(redshift|cz|(radial|recession\w*) velocity)|"
    r"(redshift|\bcz|(radial|recession\w*) velocity) (error|uncertainty)"
)


def find_rough_redshifts(
    catalog: Catalog, rule: str, resolution: Callable[[], float]
) -> tuple[np.ndarray, list[Note]]:
    """Find the galaxies that must not be traced on or given a distance to a filament.

    Parameters
    ----------
    catalog : Catalog
    rule : str
        "none"; "auto", for the file's errors and flags and then the close-pair test; or a
        condition such as "r>19.4", which is applied in addition to the errors and flags.
    resolution : callable
        Returns the largest tolerable redshift error. Called only if there is an error column.

    Returns
    -------
    mask : ndarray of shape (n,)
        True for the rows of `catalog.table` to exclude.
    notes : list of Note

    Raises
    ------
    Question
        Under "auto", if close pairs show rough redshifts that the file does not mark, or if the
        file marks every redshift.
    """
    table, keyword = catalog.table, rule.strip().lower()
    mask = np.zeros(len(table), bool)
    if keyword == "none" or not {"ra", "dec", "redshift"} <= set(table):
        return mask, []
    exclusions = [] if keyword == "auto" else [_evaluate_rule(catalog, rule)]
    has_redshift = table["redshift"].notna().to_numpy()
    if not catalog.photometric:
        metadata_by_name = extract_column_metadata(catalog.raw)
        flag_names = _find_flag_columns(catalog, metadata_by_name)
        stated = [
            *_read_errors(catalog, metadata_by_name, resolution),
            *_read_flags(catalog, flag_names),
        ]
        exclusions = [*stated, *exclusions]
        for rows, _ in stated:
            mask |= rows
        if keyword == "auto" or flag_names:
            exclusions += _test_close_pairs(catalog, mask, flag_names, strict=keyword == "auto")
    exclusions = [(rows & has_redshift, text) for rows, text in exclusions]
    if not (exclusions := [(rows, text) for rows, text in exclusions if rows.any()]):
        return np.zeros(len(table), bool), []

    mask = np.any([rows for rows, _ in exclusions], axis=0)
    criteria = "; ".join(f"{rows.sum():,} with {text}" for rows, text in exclusions)
    if not (remaining_count := (has_redshift & ~mask).sum()):
        text = f"Every redshift of {catalog.name} counts as too rough for the web ({criteria})."
        raise Question(f"{text} Use them anyway?", SETTING, "redshift", {"none": "use them all"})
    text = (
        f"{mask.sum():,} of {len(table):,} galaxies have redshifts too rough for the cosmic web "
        f"({criteria}). They are not traced on and get no distance to a filament, so the trend is "
        f"about the other {remaining_count:,}."
    )
    return mask, [Note(text, NOTE_CODE, "warning")]


def _evaluate_rule(catalog: Catalog, rule: str) -> Exclusion:
    usage = "--rough-redshifts takes auto, none or a condition such as 'r>19.4' or 'ztype=phot'"
    table = _append_derived_columns(catalog, catalog.table)
    try:
        condition = read_variable(replace(catalog, table=table), table, rule)
    except InputError as error:
        raise InputError(f"{usage}; got {rule!r}. {error}") from None
    if not condition.is_condition:
        raise InputError(f"{usage}; got {rule!r}, which has no comparison.")
    return condition.values.eq(1).to_numpy(), condition.label


def _append_derived_columns(catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    """Append the columns that a condition may name in addition to the catalogue's own."""
    from features.geometry.redshift import compute_comoving_distance

    redshift, log_mass = table["redshift"].to_numpy(), table[catalog.schema.outcome.name]
    distance = compute_comoving_distance(redshift, get_cosmology(catalog.cosmology)) * (
        1 + redshift
    )
    modulus = 5 * np.log10(distance) + 25
    columns = {
        "has_mass": log_mass.notna().astype(float),
        "mag_from_mass": SOLAR_MAGNITUDE - 2.5 * (log_mass - np.log10(MASS_TO_LIGHT)) + modulus,
    }
    bands = [b for b in catalog.schema.bands if b.kind == "magnitude" and b.family.endswith("abs")]
    if bands := [band for band in bands if band.column in table]:
        columns["mag_from_absolute"] = table[find_nearest_band(bands).column] + modulus
    derived = pd.DataFrame(columns).drop(columns=catalog.raw.columns, errors="ignore")
    return pd.concat([table, derived], axis=1)


def _read_errors(
    catalog: Catalog, metadata_by_name: dict[str, ColumnMetadata], resolution: Callable[[], float]
) -> Iterator[Exclusion]:
    """Yield the rows above `resolution()` in the best-ranked error column, if there is one."""
    ranks = {
        metadata: _rank_error_column(catalog, metadata)
        for name, metadata in metadata_by_name.items()
        if name in catalog.table
    }
    for metadata in sorted(filter(ranks.get, ranks), key=lambda item: (ranks[item], item.name)):
        if scale := _get_error_scale(catalog, metadata):
            limit = resolution()
            text = f"{limit:.2g}" if scale == 1 else f"{limit * SPEED_OF_LIGHT:,.0f} km/s"
            rows = catalog.table[metadata.name] * scale > limit
            yield rows.to_numpy(), f"{metadata.name} > {text}"
            return


def _get_error_stem(name: str) -> str:
    """Return the quantity that `name` is an error of, as "cz" for e_cz; otherwise ""."""
    normalized = normalize_name(name).replace("noqso", "")
    suffixed = re.fullmatch(rf"(.+?)({ERROR_SUFFIX})", normalized)
    prefixed = re.fullmatch(rf"({ERROR_PREFIX})(.+)", normalized)
    return suffixed[1] if suffixed else prefixed[2] if prefixed else ""


def _rank_error_column(catalog: Catalog, metadata: ColumnMetadata) -> int:
    """Return 1 or more if the column may be the redshift's error, 1 being the likeliest; else 0."""
    table, name, stem = catalog.table, metadata.name, _get_error_stem(metadata.name)
    redshift_name = normalize_name(dict(catalog.roles)["redshift"])
    is_exact_match = stem == redshift_name.replace("noqso", "")
    description = f"{metadata.ucd} {metadata.description}"
    is_described = re.match(ERROR_UCD, metadata.ucd) or re.search(ERROR_TEXT, metadata.description)
    if not (is_exact_match or is_described or re.fullmatch(f"{REDSHIFT}|{VELOCITY}|v", stem)):
        return 0
    is_dispersion = re.search(r"sig|std|^d", normalize_name(name)) and stem.startswith("v")
    if is_dispersion or re.search(r"\bmag|phot\.|dispersion", f"{metadata.unit} {description}"):
        return 0
    if not is_exact_match and (
        metadata.is_photometric or "phot" in description or GROUP_PATTERN.search(metadata.text)
    ):
        return 0
    magnitudes = [band for band in catalog.schema.bands if band.kind in ("magnitude", "flux")]
    if stem == "z" and not is_described:
        errors = table[name][table[name] > 0]
        has_z_band = not is_exact_match and any(band.name == "z" for band in magnitudes)
        if _has_band_siblings(catalog, name) or (
            has_z_band and errors.quantile(0.1) > MIN_BAND_ERROR
        ):
            return 0
    # The stem may name another redshift, or a velocity that is not a redshift.
    if not is_exact_match:
        for other in set(table) - {band.column for band in magnitudes} - {"id"}:
            if normalize_name(other).removesuffix("file") == stem:
                values = table[other] / (SPEED_OF_LIGHT if re.search("v|cz", stem) else 1)
                if (values - table["redshift"]).abs().median() > MAX_FRAME_OFFSET:
                    return 0
    is_other_fit = ("noqso" in normalize_name(name)) != ("noqso" in redshift_name)
    return (1 if is_exact_match else 3 if is_described else 5) + is_other_fit


def _has_band_siblings(catalog: Catalog, name: str) -> bool:
    """Return whether `name` is one of a per-band series, as err_z is beside err_r."""
    tables = (str.maketrans("zZ", band + band.upper()) for band in "gri")
    siblings = {name.translate(table) for table in tables} - {name}
    return any(sibling in catalog.raw for sibling in siblings)


def _get_error_scale(catalog: Catalog, metadata: ColumnMetadata) -> float | None:
    """Return the factor from an error column to z, or None if its values are implausible."""
    values = catalog.table[metadata.name].to_numpy()
    if len(np.unique(values[values < 0])) > MAX_CLASSES:  # signed offsets, not failure codes
        return None
    median = compute_nanmedian(values[values > 0])
    is_velocity = metadata.is_velocity or re.search("v|cz", _get_error_stem(metadata.name))
    if parsed := metadata.unit and parse_unit(metadata.unit, "km/s", catalog.cosmology):
        scale = parsed[0] / SPEED_OF_LIGHT
    elif is_velocity or (dict(catalog.units)["redshift"] == "km/s" and median >= 1):
        scale = 1 / SPEED_OF_LIGHT
    else:
        scale = 1
    return scale if median * scale < 0.5 else None


def _find_flag_columns(catalog: Catalog, metadata_by_name: dict[str, ColumnMetadata]) -> list[str]:
    """Return the few-valued columns that are named or described as flags of the redshift."""
    redshift_name = re.escape(normalize_name(dict(catalog.roles)["redshift"]))
    pattern = rf"{ANY_FLAG}|{redshift_name}({FLAG_WORD})|({FLAG_WORD}|f|r){redshift_name}"
    described = rf"(?<!photometric )redshift ({FLAG_WORD})\b|meta\.code\S*;src\.redshift(?!\.phot)"
    return [
        name
        for name, metadata in metadata_by_name.items()
        if re.fullmatch(pattern, normalize_name(name)) or re.search(described, metadata.text)
        if name not in dict(catalog.roles).values() and not _has_band_siblings(catalog, name)
    ]


def _read_flags(catalog: Catalog, names: list[str]) -> Iterator[Exclusion]:
    """Yield the rows that each flag with a known convention marks as unreliable or photometric."""
    is_noqso = "noqso" in normalize_name(dict(catalog.roles)["redshift"])
    warnings = [name for name in names if re.fullmatch(WARNING_FLAG, normalize_name(name))]
    warning = min(
        warnings, key=lambda name: ("noqso" in normalize_name(name)) != is_noqso, default=None
    )
    for name in names:
        if name in catalog.table:
            values = catalog.table[name]
        else:
            classes = to_categorical(catalog.raw[name])
            labels = [str(label) for label in classes.cat.categories]
            photometric = r"(?i)pz?|(?!.*spec).*phot.*"
            if matches := [label for label in labels if re.fullmatch(photometric, label)]:
                yield classes.isin(matches).to_numpy(), f"{name} = {format_name_list(matches)}"
            values = classes.str.lower().map(BOOLEANS).astype(float)
        normalized, levels = normalize_name(name), set(values.dropna().unique())
        if name == warning:
            yield (values.fillna(0) != 0).to_numpy(), f"{name} ≠ 0"
        elif re.fullmatch(PHOTOMETRIC_FLAG, normalized) and levels <= {0, 1}:
            yield (values == 1).to_numpy(), f"{name} true"
        elif re.fullmatch(SPECTROSCOPIC_FLAG, normalized) and levels <= {0, 1}:
            yield (values == 0).to_numpy(), f"{name} false"
        elif (
            re.fullmatch(QUALITY_FLAG, normalized)
            and levels <= set(range(-2, 10))
            and max(levels, default=0) >= 4
            and values.median() >= 3
        ):
            yield (values < 3).to_numpy(), f"{name} < 3"


def _test_close_pairs(
    catalog: Catalog, excluded: np.ndarray, flag_names: list[str], *, strict: bool
) -> list[Exclusion]:
    """Return the flag columns' imprecise classes; with `strict`, raise for any other such set."""
    from features.geometry.redshift_quality import find_close_pairs, find_imprecise_classes

    ra, dec, redshift = (catalog.table[name].to_numpy() for name in ("ra", "dec", "redshift"))
    pairs = find_close_pairs(ra, dec, np.where(excluded, np.nan, redshift))
    exclusions = []
    for name in flag_names:
        column = catalog.table[name] if name in catalog.table else to_categorical(catalog.raw[name])
        codes, labels = pd.factorize(column, sort=True)
        if len(labels) > 3 * MAX_CLASSES:
            continue
        if len(rough := find_imprecise_classes(pairs, codes[pairs.rows])):
            texts = [
                str(labels[code]).removesuffix(".0") if code >= 0 else "blank" for code in rough
            ]
            rows = np.isin(codes, rough)
            exclusions.append(
                (rows, f"{name} = {format_name_list(texts)}, where close pairs disagree")
            )
            pairs, excluded = pairs.split(rows[pairs.rows])[1], excluded | rows
    if strict and len(pairs.weights):
        _require_precise_redshifts(catalog, pairs, flag_names, excluded)
    return exclusions


def _propose_conditions(
    catalog: Catalog, table: pd.DataFrame, pairs: ClosePairs, flag_names: list[str]
) -> Iterator[tuple[str, Variable]]:
    """Yield the text and the values of each condition that may select rough redshifts."""
    from features.geometry.redshift_quality import find_imprecision_threshold

    bands = [band.column for band in catalog.schema.bands if band.kind in ("magnitude", "flux")]
    ordered = ["mass", "redshift", "mag_from_mass", "mag_from_absolute", *bands, *flag_names]
    for name in dict.fromkeys([*ordered, *list_variable_columns(catalog)]):
        with suppress(InputError):  # absent, or text with too many classes
            variable = read_variable(catalog, table, name)
            levels = sorted(variable.values.dropna().unique()[: 3 * MAX_CLASSES])
            has_classes = variable.is_text or len(levels) <= MAX_CLASSES
            for level in levels if has_classes and len(levels) > 1 else ():
                text = level if variable.is_text else f"{level:.17g}"
                yield f"{name}={text}", variable.build_equality_condition(level)
            if variable.is_text or not (has_classes or name in ordered):
                continue
            for sign, factor in ((">", 1), ("<", -1)):
                threshold = find_imprecision_threshold(pairs, factor * variable.values.to_numpy())
                if threshold is not None:
                    text = str(factor * threshold + 0.0).removesuffix(".0")
                    yield f"{name}{sign}{text}", variable.build_comparison(sign, text)


def _require_precise_redshifts(
    catalog: Catalog, pairs: ClosePairs, flag_names: list[str], excluded: np.ndarray
) -> None:
    """Raise a `Question` if a subset of the paired galaxies, or all of them, is rough."""
    from features.geometry.redshift_quality import AGREEMENT_VELOCITY

    table = _append_derived_columns(catalog, catalog.table.iloc[pairs.rows])
    conditions = _propose_conditions(replace(catalog, table=table), table, pairs, flag_names)
    masks = {rule: condition.values.eq(1).to_numpy() for rule, condition in conditions}
    splits = ((rule, pairs.split(mask)) for rule, mask in masks.items())
    candidates = {rule: split for rule, split in splits if split[0].is_imprecise}
    if not candidates and not pairs.is_imprecise:
        return

    text = (
        f"Some redshifts of {catalog.name} look photometric. Galaxies that are close on the sky, "
        f"beyond chance, are companions, and with spectra over {TYPICAL_AGREEMENT:.0%} agree "
        f"within {AGREEMENT_VELOCITY:,.0f} km/s. "
    )
    consequence = "Rough redshifts move galaxies off their filaments, which can fake a trend."
    choices = {"none": "use them all" + ", the flagged ones too" * bool(excluded.any())}
    target = max((outside.target_agreement for _, outside in candidates.values()), default=0)
    scores = {rule: pair[0].compute_scores(target).sum() for rule, pair in candidates.items()}
    costs = {
        rule: masks[rule].sum() * (DERIVED_PENALTY if rule.startswith(DERIVED_PREFIXES) else 1)
        for rule, score in scores.items()
        if score >= MIN_RELATIVE_SCORE * max(scores.values())
    }
    rule = min(costs, key=costs.__getitem__, default="")
    if not rule or not pairs.is_separated_by(masks[rule]):
        text += (
            f"Here {pairs.agreement:.0%} do, and no single column separates the rough ones. "
            f"{consequence} Give a condition that selects them (--rough-redshifts CONDITION), or "
            "use them anyway?"
        )
        raise Question(text, SETTING, "redshift", choices)
    (rows, label), (inside, outside) = _evaluate_rule(catalog, rule), candidates[rule]
    text += (
        f"Here {inside.agreement:.0%} do where one is among the {(rows & ~excluded).sum():,} "
        f"galaxies with {label}, and {outside.agreement:.0%} of the other pairs. "
    )
    if outside.agreement < TYPICAL_AGREEMENT:
        text += "Some of the other redshifts may be rough too. "
    if rule.startswith("mag_from_"):
        source = "mass" if rule.startswith("mag_from_mass") else "absolute magnitude"
        text += f"That is the apparent magnitude expected from the {source} and the distance. "
    choices = {rule: f"leave out {label}"} | choices
    raise Question(f"{text}{consequence} Leave them out of the web?", SETTING, "redshift", choices)
