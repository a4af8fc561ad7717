"""Notes on how a table was read, and the redshift checks that an analysis runs first."""

from collections.abc import Iterable

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog import schema
from starmass.catalog.columns.candidates import rank_redshift_choices
from starmass.catalog.columns.masses import MASS_SCALE_LABELS
from starmass.catalog.columns.plausibility import SAMPLE_ROWS
from starmass.catalog.columns.proposal import MAX_CHOICES
from starmass.catalog.columns.roles import RENAMED_COLUMN_SUFFIX, extract_column_metadata
from starmass.catalog.model import Catalog
from starmass.catalog.question import Question

# Exclusions that the reading note omits.
UNREPORTED_REASONS = (
    schema.REASON_LABEL,
    schema.REASON_CONSTANT,
    *schema.DUPLICATE_REASONS.values(),
)
LEAKAGE_REASONS = (
    *(schema.REASON_MASS_DERIVED, schema.REASON_MASS_FORMULA, schema.REASON_HALO_MASS),
    *(schema.REASON_FILL_VALUE, schema.REASON_DISTRIBUTION_SHIFT),
)


def build_reading_note(catalog: Catalog) -> Note:
    """Return the note "reading", which lists the roles, covariates and excluded columns."""
    roles, units = dict(catalog.roles), dict(catalog.units)
    units["mass"] = units.get("mass") or MASS_SCALE_LABELS.get(catalog.mass_scale or "", "")
    units["redshift"] = "photometric" if catalog.photometric else units.get("redshift", "")
    role_text = ", ".join(
        f"{role} = {column}" + ("" if units.get(role, "") in column else f" ({units[role]})")
        for role, column in roles.items()
    )
    expected = {"position": {"ra", "dec"}, "redshift": {"redshift"}}
    expected = {} if "z" in roles else expected
    absent = " or ".join(kind for kind in expected if expected[kind] - roles.keys())
    text = f"Columns read: {role_text}" + (f"; no {absent}." if absent else ".")
    covariates = format_truncated_list(_select_predictors(catalog.covariates), 5)
    text += f" Default covariates: {covariates or 'none'}."
    if excluded := [
        c for c, reason in catalog.left_out.items() if reason not in UNREPORTED_REASONS
    ]:
        text += f" Left out: {format_truncated_list(excluded, 5)}."
    if "instrument" in catalog.table:
        text += " The masses come from two spectrographs; the filament test holds that fixed."
    return Note(text, "reading")


def _select_predictors(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in ("redshift", "instrument")]


def build_covariate_notes(catalog: Catalog, chosen: Iterable[str]) -> list[Note]:
    """Return a warning for each excluded column in `chosen`, or if there is no covariate."""
    notes, chosen = [], list(chosen)
    for name in (name for name in chosen if name in catalog.left_out):
        text = f"The covariate {name} is left out by default: {catalog.left_out[name]}."
        if catalog.left_out[name] in LEAKAGE_REASONS:
            text += " With it, missing masses can come out wrong, and intervals far too narrow."
            notes.append(Note(text, "relative-of-mass", "warning"))
        else:
            notes.append(Note(text, "added-covariate", "warning"))
    has_predictors = _select_predictors([*chosen, *catalog.covariates])
    if catalog.left_out and not has_predictors and not catalog.mass_error:
        groups: dict[str, list[str]] = {}
        for name, reason in catalog.left_out.items():
            groups.setdefault(reason, []).append(name)
        reasons = "; ".join(
            f"{format_truncated_list(names, 4)} ({reason})" for reason, names in groups.items()
        )
        text = (
            f"Every column that could predict the mass was left out: {reasons}. "
            "Choose covariates on the Features page, or with --covariates."
        )
        notes.append(Note(text, "no-covariates", "warning"))
    return notes


def require_redshift(catalog: Catalog) -> None:
    """Raise a `Question` unless there is a redshift, this is a box, or the user declared none.

    Far away, a survey sees only heavy galaxies and few filaments, so a filament test that does not
    hold the redshift fixed finds a trend where there is none.
    """
    if {"redshift", "z"} & dict(catalog.roles).keys() or "redshift" in catalog.given:
        return
    columns = {
        metadata: catalog.table[name].to_numpy()[:SAMPLE_ROWS]
        for column, metadata in extract_column_metadata(catalog.raw).items()
        for name in (column, column + RENAMED_COLUMN_SUFFIX)
        if name in catalog.covariates or name in catalog.left_out
    }
    candidates = rank_redshift_choices(columns)[:MAX_CHOICES]
    text = (
        f"No column of {catalog.name} was recognised as the redshift, and without one the filament "
        "test can find a trend that is only the survey's depth. Which column is it, or a velocity "
        "or distance in its place?"
    )
    no_redshift = {"": "there is none: all lie at about one distance"}
    raise Question(text, "roles", "redshift", {name: name for name in candidates} | no_redshift)


def require_spectroscopic_redshift(catalog: Catalog) -> None:
    """Raise a `Question` if the redshifts are photometric and the user has not confirmed them."""
    if catalog.photometric and "redshift" not in catalog.given:
        column = dict(catalog.roles)["redshift"]
        text = (
            f"{column} holds photometric redshifts. Their errors are much larger than the spacing "
            "of filaments, so distances from them wash out a real trend. Use them all the same?"
        )
        raise Question(text, "roles", "redshift", {column: "use them"})
