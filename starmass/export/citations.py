"""The citations for the methods and data that a study uses."""

from starmass.catalog.sdss.query import MASS_CATALOGS
from starmass.pipeline.fit import Study
from starmass.pipeline.web import resolve_distance_source
from starmass.references import FIREFLY, RELEASES, Citation

METHOD = Citation(
    "The method",
    "Zhang, Giessing & Chen (2026), Efficient Inference on High-Dimensional Linear Models with "
    "Missing Outcomes, Electronic Journal of Statistics 20(2), 4256–4377",
    "2309.06429",
)
TRACING = Citation(
    "Tracing filaments on the sphere",
    "Zhang, de Souza & Chen (2022), SCONCE: A cosmic web finder for spherical and conic "
    "geometries, MNRAS 517, 1197",
    "2207.07001",
)
MASS_CITATIONS = {
    "firefly": FIREFLY,
    "portsmouth": (Citation("The Portsmouth masses", "Maraston et al. (2013)", "1207.6114"),),
    "wisconsin": (Citation("The Wisconsin masses", "Chen et al. (2012)", "1108.4719"),),
    "granada": (Citation("The Granada masses", "Montero-Dorta et al. (2016)", "1410.5854"),),
    "mpa": (Citation("The MPA-JHU masses", "Kauffmann et al. (2003)", "astro-ph/0204055"),),
}


def collect_citations(study: Study) -> list[Citation]:
    """Return the works to cite, as far as they follow from the catalogue and the settings."""
    catalog = study.source.value
    is_traced = (
        resolve_distance_source(catalog, study.settings) == "traced"
        and "dist_filament" in study.table
    )
    return [
        METHOD,
        *(catalog.published.citations if catalog.published else ()),
        *_list_sdss_citations(catalog.raw.attrs.get("provenance", {})),
        *([TRACING] if is_traced else []),
    ]


def _list_sdss_citations(provenance: dict[str, str]) -> list[Citation]:
    release = RELEASES.get(provenance.get("release", ""))
    citations = [Citation("The galaxies", *release)] if release else []
    for name, masses in MASS_CATALOGS.items():
        if masses.description == provenance.get("masses"):
            citations += MASS_CITATIONS[name.partition("-")[0]]
    return citations
