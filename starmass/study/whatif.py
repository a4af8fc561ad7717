"""The change in a galaxy's estimated mass when its brightness, colours or distance change."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import InferenceError, Interval, Note
from features.design.counterfactual import GalaxyProperty
from starmass.analysis import analysis
from starmass.errors import InputError
from starmass.estimation.mass_model import REASON_MESSAGES, get_mass_model
from starmass.estimation.methods import MethodOutput, MethodSpec, list_methods, run_estimators
from starmass.estimation.queries import Galaxy, build_galaxy_query
from starmass.estimation.specification import TrendEstimator
from starmass.figures.forest import combine_panels, plot_forest
from starmass.figures.theme import MASS_AXIS_TITLE
from starmass.formatting import format_interval, format_rounded, get_significant_sign
from starmass.pipeline.fit import Study
from starmass.result import INTERVAL_FIELDS, Result
from starmass.study.mass import SERIES_LABELS, estimate_galaxy_intervals
from starmass.study.matched_galaxies import compute_matched_galaxies, get_galaxy_properties

UNCHANGED_NOTE = Note("Nothing is changed, so the difference is exactly zero.", "unchanged")
LINE_NOTE = Note(
    "No measured galaxy is like one of these two, so the difference follows a straight line fitted "
    "to the measured ones, and its interval allows for that.",
    "extrapolated-difference",
    "warning",
)
ZERO_CONTRAST_MESSAGE = (
    "The model does not see this change: it lies beyond the range of the data, or in a column "
    "that the features leave out."
)
MAX_GALAXIES_FOR_VARIANTS = 200_000
AGAINST_PHYSICS_NOTE = Note(
    "A brighter galaxy holds more stars, and so does a redder one of the same brightness. The "
    "opposite trend is a property of this catalogue's masses, not of galaxies.",
    "against-physics",
    "warning",
)


class ChangedGalaxy(NamedTuple):
    """A galaxy before and after the changes of the settings."""

    original: Galaxy
    galaxy: Galaxy
    moved: pd.DataFrame  # column, original, changed: each column that differs
    outside: tuple[str, ...]  # what the changes have taken beyond the sample's range
    notes: tuple[Note, ...]
    changes: dict[str, float]  # by the name of each property
    expected_sign: int  # 1 if every change makes it brighter or redder, −1 for the reverse, or 0


def plot_what_if(result: Result) -> Figure:
    """Draw the first method's intervals before and after the change, above their difference."""
    table = result.table.drop_duplicates(["question", "subject"])
    masses, difference = (
        table[(table["question"] == "difference") == flag] for flag in (False, True)
    )
    labels, series = [*masses["subject"].str.capitalize()], [*masses["question"].map(SERIES_LABELS)]
    upper = plot_forest(masses, MASS_AXIS_TITLE, labels=labels, series=series)
    lower = plot_forest(
        difference,
        "Changed − original mean (dex)",
        labels=["Difference"] * len(difference),
        references={"No change": 0.0},
    )
    # The axes are tied to the original, so that only the changed galaxy moves between figures.
    if masses.empty:
        return lower
    centre = masses["estimate"].iloc[0]
    offsets = (masses[["lower", "upper"]] - centre).abs().max(axis=1)
    half_range = 1.05 * max(1.5 * offsets[masses["subject"] == "original"].max(), offsets.max())
    span = max([half_range / 4, *1.05 * difference[["lower", "upper"]].abs().to_numpy().ravel()])
    axes = {
        "xaxis": {"range": [centre - half_range, centre + half_range]},
        "xaxis2": {"range": [-span, span]},
    }
    axes |= {"yaxis": {"domain": [0.46, 1]}, "yaxis2": {"domain": [0, 0.2]}}
    return combine_panels([upper, lower], 400, **axes)


@analysis(
    "whatif",
    "galaxy",
    "what_if",
    figure=plot_what_if,
    printed_columns=["question", "subject", "learner", "rule", *INTERVAL_FIELDS, "unit"],
)
def estimate_what_if(study: Study) -> Result:
    """Change a galaxy's brightness, colours or distance, and estimate its mass again.

    Parameters
    ----------
    study : Study
        Its settings name the `galaxy` and, in `what_if`, the changes. The galaxy's own mass is
        used for nothing.

    Returns
    -------
    Result
        The rows of `estimate_mass` for the subjects "original" and "changed", and the question
        "difference". The number `estimator` is that of the difference, which follows a
        fitted line if either galaxy is unlike any measured one. The table `moved` has each
        column before and after, and the number `out_of_range` names what the changes took beyond
        the sample's range. The tables `look_alikes` and `curve` run along the largest change,
        which the number `along` names.

        On up to 200,000 galaxies, the table `variants` has the difference with no splines and with
        two more knots. The answer is not `settled` if one of their intervals excludes it, and lies
        on the other side of zero or finds a change where it finds none.
    """
    pair, methods = change_galaxy(study), list_methods(study.settings)
    old, new = pair.original, pair.galaxy
    parts = [
        estimate_galaxy_intervals(study, old, "original", methods),
        estimate_galaxy_intervals(study, new, "changed", methods),
    ]
    notes = [*pair.notes, *parts[0].notes, *(n for n in parts[1].notes if n.code != "out-of-range")]
    variants, settled = pd.DataFrame(columns=["knots", *INTERVAL_FIELDS]), True
    estimator = TrendEstimator.BALANCING.value  # of a contrast, even on a tall design
    try:
        rows, contrast = pd.concat([old.row, new.row]), _compute_contrast(study, pair)
        line = get_mass_model(study).extrapolate_difference(rows, study.settings.level)
        if line and line.estimate:
            contrast, estimator = (), TrendEstimator.LEAST_SQUARES.value
            parts.append(
                run_estimators(study, methods, _report_line, line.estimate, line.std_error)
            )
        elif not any(contrast) and len(pair.moved):
            raise InferenceError(ZERO_CONTRAST_MESSAGE)
        else:
            parts.append(
                run_estimators(study, methods, _estimate_difference, contrast, old.sample_index)
            )
        difference, notes = parts[-1].first("difference"), [*notes, *parts[-1].notes]
        if any(contrast) and len(study.y) <= MAX_GALAXIES_FOR_VARIANTS:
            variants = pd.DataFrame([*_generate_variants(study, pair)], columns=variants.columns)
        conflicts = [row for row in variants.itertuples() if _is_conflicting(row, difference)]
        sentence, settled = _build_sentence(difference, conflicts), not conflicts
        if get_significant_sign(difference) * pair.expected_sign < 0:
            sentence += " Such a trend runs against the physics: it is a property of the catalogue."
            notes.append(AGAINST_PHYSICS_NOTE)
    except InferenceError as error:
        sentence = "The data cannot say what this change does to the mass."
        notes.append(Note(f"The difference is unknown. {error}", "unknown-difference", "warning"))
    table = pd.concat([part.table for part in parts if len(part.table)] or [parts[0].table])
    if table.empty:
        raise InputError(" ".join(note for note in parts[0].notes if note.code in REASON_MESSAGES))
    table.loc[table["question"] == "difference", "estimator"] = estimator
    matched_tables, matched_numbers = compute_matched_galaxies(study, old, pair.changes)
    tables = {"moved": pair.moved, "variants": variants, **matched_tables}
    result = study.build_result(table.reset_index(drop=True), sentence, notes=notes, **tables)
    numbers = {"galaxy": old.id, "moved": pair.moved.to_dict("records"), "settled": settled}
    numbers |= matched_numbers | {"out_of_range": pair.outside, "estimator": estimator}
    return replace(result, numbers=numbers)


def _compute_contrast(study: Study, pair: ChangedGalaxy) -> tuple:
    """Return the change in the study's features."""
    old, new = study.features.transform(pd.concat([pair.original.row, pair.galaxy.row]))
    # Rounding moves a colour by 1e-15 when both of its bands shift alike.
    return tuple(np.where(np.isclose(new, old, rtol=1e-12, atol=1e-12), 0, new - old))


def _generate_variants(study: Study, pair: ChangedGalaxy) -> Iterator[dict[str, float]]:
    """Yield the first method's difference under fewer knots, and under more."""
    knots, method = study.settings.knots, list_methods(study.settings)[0]
    for knot_count in (0, min(knots + 2, 50)) if knots >= 2 else (4, 6):
        with suppress(InferenceError, InputError):  # skip a design that fails
            varied = study.replace_settings(knots=knot_count)
            if any(contrast := _compute_contrast(varied, pair)):
                (row,), _ = _estimate_difference(
                    varied, method, contrast, pair.original.sample_index
                )
                yield {"knots": knot_count} | row


def _is_conflicting(variant: Any, difference: Any) -> bool:
    excludes = not variant.lower <= difference.estimate <= variant.upper
    sign = get_significant_sign(difference)
    differs = variant.estimate * sign < 0 if sign else get_significant_sign(variant) != 0
    return excludes and differs


def _estimate_difference(
    study: Study, method: MethodSpec, contrast: tuple, sample_index: int
) -> MethodOutput:
    level = study.settings.level
    if any(contrast):
        interval = study.fit_without_row(sample_index).contrast(
            np.array(contrast), level, study.groups
        )
    else:
        interval = Interval.from_error(0.0, 0.0, level, notes=(UNCHANGED_NOTE,))
    return [method.build_row("difference", "changed - original", "dex", interval)], interval.notes


def _report_line(study: Study, method: MethodSpec, estimate: float, error: float) -> MethodOutput:
    interval = Interval.from_error(estimate, error, study.settings.level)
    return [method.build_row("difference", "changed - original", "dex", interval)], [LINE_NOTE]


def change_galaxy(study: Study) -> ChangedGalaxy:
    """Apply `settings.what_if` to the galaxy, and move the columns that depend on each change.

    Parameters
    ----------
    study : Study

    Returns
    -------
    ChangedGalaxy
        Its `moved` lists each column that differs, before and after.
    """
    original, properties = build_galaxy_query(study), get_galaxy_properties(study)
    before, changes = dict(original.row.iloc[0]), dict[str, float]()
    direct = dict[str, float]()  # changes to columns that are not a `GalaxyProperty`
    for name, change in study.settings.what_if:
        if column := _find_plain_column(study, name):
            value, label, key, target = before[column], column, column, direct
        else:
            prop = find_property(study, name)
            value = prop.compute_value(before)
            label, key, target = prop.label, prop.name, changes
        if np.isnan(value):
            raise InputError(f"Galaxy {original.id} has no {label} to change.")
        target[key] = target.get(key, 0.0) + change
    changes = properties.infer_brightness_change(before, direct) | changes
    after = properties.apply_changes(before, changes)
    after |= {column: before[column] + change for column, change in direct.items()}
    moved = [(k, old, after[k]) for k, old in before.items() if old != after[k] and pd.notna(old)]
    row = pd.DataFrame([after], index=original.row.index)
    galaxy = replace(original, row=row, x=study.features.transform(row)[0]) if moved else original

    notes, outside_names, schema = [], [], study.catalog.schema
    for name, change in changes.items():
        prop = properties.by_name[name]
        value = prop.compute_value(after)
        if change and not prop.low <= value <= prop.high:
            outside_names.append(prop.label)
        if change and value == 0 and prop.compute_value(before) + change < 0:
            text = f"The {schema[prop.label].label} cannot fall below zero, so it stops there."
            notes.append(Note(text, "floor"))
    flags = study.features.out_of_range(pd.concat([original.row, row]))
    outside_names += [
        name.removeprefix("log ") for name in flags.columns[flags.iloc[1] & ~flags.iloc[0]]
    ]
    if outside := tuple(dict.fromkeys(schema[name].label for name in outside_names)):
        text = (
            f"The galaxy has left the range of the data in {', '.join(outside)}. Brightness and "
            "colours are extrapolated; any other column is held at the edge."
        )
        notes.insert(0, Note(text, "left-the-range", "warning"))
    table = pd.DataFrame(moved, columns=["column", "original", "changed"])
    signs = {
        int(np.sign(v)) * (properties.by_name[k].unit == "mag") for k, v in changes.items() if v
    }
    sign = signs.pop() if len(signs) == 1 and len(direct) < 2 else 0
    return ChangedGalaxy(original, galaxy, table, outside, tuple(notes), changes, sign)


def _find_plain_column(study: Study, name: str) -> str | None:
    """Return the column of this name, if it is a single band or is not among the features."""
    with suppress(InputError):
        find_property(study, name)
        return None
    with suppress(InputError):
        if (column := study.catalog.column(name)) != "id" and not study.catalog.tells_mass(column):
            return column
    return None


def find_property(study: Study, name: str) -> GalaxyProperty:
    """Find a property by its name, by its column's name in the file, or as `distance`."""
    properties = get_galaxy_properties(study).by_name
    aliases = {column: role for role, column in study.catalog.roles} | {"distance": "dist_filament"}
    for candidate in (name, aliases.get(name), name.lower().replace("−", "-").replace(" ", "")):
        if candidate in properties:
            return properties[candidate]
    ordered = sorted(properties, key=lambda candidate: not properties[candidate].is_main)
    raise InputError(f"{name!r} cannot be changed. Choose from {', '.join(ordered)}.")


def _build_sentence(difference: Any, conflicts: list) -> str:
    if difference.std_error == 0:
        return str(UNCHANGED_NOTE)
    numbers = format_interval(difference, "dex", difference.level)
    for conflict in conflicts[:1]:
        estimate, lower, upper = (
            format_rounded(value, conflict.std_error)
            for value in (conflict.estimate, conflict.lower, conflict.upper)
        )
        return (
            f"The answer is not settled: it depends on the features. With {conflict.knots or 'no'} "
            f"knots the difference is {estimate} dex ({lower} to {upper}). With these features it "
            f"is {numbers}."
        )
    if not get_significant_sign(difference):
        return f"No change in mass is detected: the difference is {numbers}."
    verdict = "heavier" if difference.estimate > 0 else "lighter"
    factor = f"{10**difference.estimate:.3g} times the mass"
    return f"Galaxies like the changed one are {verdict}, with {factor}: {numbers}."
