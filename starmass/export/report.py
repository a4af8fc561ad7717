"""One HTML file with both answers, which opens anywhere and needs no network."""

import platform
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from starmass.analysis import load_analysis
from starmass.errors import USER_ERRORS, InputError, MissingMassError
from starmass.export import snippets
from starmass.export.charts import SVG_SCRIPT, build_chart_config, build_file_stem
from starmass.export.citations import collect_citations
from starmass.pipeline.fit import Study
from starmass.registry import ANALYSIS_FUNCTIONS
from starmass.result import ESTIMATOR_NOTE_CODE, Result
from starmass.runtime.files import check_writable, write_atomically
from starmass.runtime.hashing import hash_file
from starmass.settings.bundle import serialize_settings
from starmass.settings.model import SLOPE_KINDS
from starmass.settings.saved import strip_local_paths

PACKAGES = ("starmass", "numpy", "scipy", "pandas", "scikit-learn", "numba", "astropy", "plotly")
PROVENANCE_HEADINGS = {
    "release": "Data release",
    "masses": "Masses",
    "imf": "IMF",
    "query": "Query",
}


def write_report(study: Study, path: str | Path) -> None:
    """Write both answers with their figures, settings, data hash, versions and citations.

    Parameters
    ----------
    study : Study
    path : str or Path
        The HTML file, which opens with no network. A question that the data cannot answer gives
        its reason there.
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page: end {path.name} in .html.")
    check_writable(path, *study.settings.files().values())
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(render_report_html(study), encoding="utf-8")


def check_report_inputs(study: Study) -> None:
    """Raise `InputError` if the study has neither masses nor another outcome."""
    if not study.settings.outcome:
        study.sample.require_masses()


def render_report_html(study: Study) -> str:
    """Return the report. It names files, but not their directories."""
    settings, catalog = study.settings, study.catalog
    check_report_inputs(study)
    provenance = catalog.raw.attrs.get("provenance", {})

    def render_chart(name: str, result: Result) -> str:
        config = build_chart_config(build_file_stem(name, catalog.simulated)) | {
            "showSendToCloud": False
        }
        if (figure := result.figure()) is None:
            return ""
        figure.update_layout(template="plotly_white")
        return figure.to_html(
            config, include_plotlyjs=False, full_html=False, div_id=f"{name}-figure"
        )

    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        catalog=catalog,
        overview=study.build_result(study.table, ""),
        snippets=snippets,
        estimator_code=ESTIMATOR_NOTE_CODE,
        date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        sections=list(_compute_sections(study)),
        render_chart=render_chart,
        render_table=_render_table,
        settings=settings,
        all_settings=asdict(strip_local_paths(settings)),
        settings_file=serialize_settings(settings),
        covariates=study.features.spec.covariates,
        provenance={v: provenance[k] for k, v in PROVENANCE_HEADINGS.items() if k in provenance},
        hashes={Path(path).name: hash_file(path) for path in settings.files().values()},
        versions={"Python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        citations=collect_citations(study),
        scripts=(get_plotlyjs(), SVG_SCRIPT),
    )


def _compute_sections(study: Study) -> Iterator[tuple[str, str, Result | str]]:
    """Yield each section's name and title, with its result or the reason that it has none.

    A catalogue with no masses omits the sections that need them.
    """
    analyses = map(load_analysis, ANALYSIS_FUNCTIONS)
    sections = [(a.section, a) for a in analyses if a.section and a.section.condition(study)]
    for section, analysis in sorted(sections, key=lambda pair: pair[0].order):
        for kind in SLOPE_KINDS if "kind" in analysis.setting_names else SLOPE_KINDS[:1]:
            variant = replace(study, settings=replace(study.settings, kind=kind))
            subject = variant if analysis.input_kind == "study" else variant.settings
            try:
                result: Result | str = analysis(subject)
            except MissingMassError:
                continue
            except USER_ERRORS as error:
                result = str(error)
            if kind == "total":
                yield analysis.name, section.title, result
            else:
                yield kind, "The direct slope, which adjusts most of a real trend away", result


def _render_table(result: Result) -> str:
    table = result.call.analysis.select_printed_table(result) if result.call else result.table
    style = {"index": False, "na_rep": "", "float_format": "{:.5g}".format, "border": 0}
    return table.to_html(**style) if table.shape[1] else ""
