"""Classification of a column by its metadata: observable, derived from the mass, or bookkeeping."""

import re

from starmass.catalog.columns.roles import (
    GROUP_PATTERN,
    NON_STELLAR_MASS_PATTERN,
    STELLAR_MASS_PATTERN,
    ColumnMetadata,
    normalize_name,
    tokenize_name,
)

BAND = r"(fuv|nuv|[ubgvrizyjhk]|ks|w[1-4])"
TWO_BANDS = rf"(?P<blue>{BAND})(m|minus)?(?!(?P=blue)){BAND}"
COLOUR = rf"(model|abs|rest|dered|obs)?{TWO_BANDS}(0|corr|tc|rest|obs)?"
PHOTOMETRY = (
    r"mag(?!e|phys|nif)|flux|colou?r|\bband|luminosity|\b(log ?)?lum\b|surface bright|\b(mu|sb)\b|"
    rf"extinction|\bebv\b|modulus|phot\.|^(e|err) {BAND}\b|^f [ugrizyjhk]$|^{BAND} ?(err|tot)"
)
SIZES = (
    r"radius|\br ?(e|eff|half|kron|petro|\d\dc?)\b|\b(petro|de ?v|exp|kron) ?(r|rad|th) ?\d*\b|"
    r"size|diameter|half.light|\bth ?[59]0|"
    r"sersic|ellipticity|axis ratio|\bb a\b|concentration|fwhm|\bshape r\b"
)
SIGNAL_TO_NOISE = r"\b(s n|sn ?r?\d?|sn ?median|median ?snr?)\b|signal.to.noise"
LINES = (
    r"\b(ew|eqw|h ?alpha|h ?beta|h ?delta|oi{1,3}|nii|sii|dn? ?4000|lick|v(el)? ?disp|w ?[25]0)\b|"
    r"equivalent width|dispersion|spect\.(line|index)"
)
OBSERVABLE_PATTERN = re.compile("|".join([PHOTOMETRY, SIZES, SIGNAL_TO_NOISE, LINES]))
# A word that is run together from a measure and up to six qualifiers: R90KPC, EWHA, GALRE.
QUALIFIER = (
    r"(?:log|lg|gal|obs|rest|corr?|circ|maj|min|tot|med|kpc|pc|arcsec|arcmin|petro|kron|dev|exp|"
    r"sdss|nsa|err|ha|hb|hd|hg|hi|star|\d++)"
)
MEASURE = (
    r"(?:re(?:ff)?|r(?:half|hl|kron|petro)|hlr|[rd]\d\d|ew|eqw|halpha|hbeta|hdelta|oi{1,3}|[ns]ii|"
    r"dn?4000|snr|v(?:el)?(?:disp|sig)|w[25]0|axisratio|ellip)"
)
COMPOUND_PATTERN = re.compile(
    rf"\b{QUALIFIER}{{0,3}}{MEASURE}(?:{MEASURE}|{QUALIFIER}){{0,3}}(?:(?<!re){BAND})?\b"
)
MODELLED_PATTERN = re.compile(
    r"\b(a ?v|age|chi ?2|tau|oh|fit|flag)\b|sfr|metal|\bmass|phys\.mass|"
    r"\b(l|lg|log|log10)? ?m(ass)? ?(gas|dust|hi|h2|mol|dyn|bar)|(gas|dust|hi|h2|mol|dyn)mass"
)
LIGHT_PATTERN = re.compile(r"flux|lum")
OBSERVABLE_UNIT_PATTERN = re.compile(
    r"mag.*|.*(jy|maggies|maggy)|arcsec|arcmin|.*erg.*|angstrom|aa|0\.1nm"
)
MASS_NAME_PATTERN = re.compile(
    rf".*({STELLAR_MASS_PATTERN}|mass|ssfr|specsfr|fgas|gasfrac|mtol|moverl|upsilon|bary).*|"
    r"e?(log10|log|lg)(ms?|mtot.*)(e|err|error)?|(log)?ml(ratio)?[ugrizkv]?|"
    r"chabrier.*|kroupa.*|salpeter.*|(prediction)?(lower|upper)|median|p16|p84"
)
RATIO_PATTERN = re.compile(rf"fgas|frac|ratio|bary|{STELLAR_MASS_PATTERN}")
HALO_MASS_PATTERN = re.compile(
    r".*((?<!sub)halomass|subhalomass(?!.*st)|mhalo|lo?gmh(?!i|[12](?!\d))).*|mh|(log10|log|lg)?m(200|vir).?"
)
SAME_FIT_PATTERN = re.compile(
    r"stellar mass|mass.to.light|specific star|sed.fit|best.fit (model|template)"
)
BOOKKEEPING_PATTERN = re.compile(
    r"plate|mjd|fiber(id)?|run|rerun|camcol|field|run[12]d|tile|recno|index|row|unnamed\d*|"
    r"seq|no|number|simulated|outofrange|(plate|tile|group)id"
)
WEB_MEASURE_PATTERN = re.compile(r"dist(dir|eu).*|dens(dir|eu)|comovdist")


def is_observable(metadata: ColumnMetadata, in_band: bool = False) -> bool:
    """Return whether a column is one galaxy's photometry, colour, size, S/N or line measure."""
    text, unit = metadata.text, metadata.unit.lower()
    if (
        MODELLED_PATTERN.search(text)
        or GROUP_PATTERN.search(text)
        or re.search("solmass|msun", unit)
    ):
        return False
    return bool(
        in_band
        or OBSERVABLE_PATTERN.search(text)
        or COMPOUND_PATTERN.search(tokenize_name(metadata.name))
        or re.fullmatch(COLOUR, normalize_name(metadata.name))
        or OBSERVABLE_UNIT_PATTERN.fullmatch(unit)
    )


def is_mass_derived(metadata: ColumnMetadata, mass_column: str) -> bool:
    """Return whether the metadata says that a column derives from the mass or the same fit."""
    name, mass_name = normalize_name(metadata.name), normalize_name(mass_column)
    is_non_stellar = NON_STELLAR_MASS_PATTERN.search(tokenize_name(metadata.name))
    is_independent = is_non_stellar and not RATIO_PATTERN.search(name)
    contains_mass_name = len(mass_name) > 3 and mass_name in name
    prefixes = (mass_column.partition(".")[0] + ".", "bayes.", "best.")  # as in CIGALE's output
    same_fit = mass_column.count(".") > 1 and metadata.name.startswith(prefixes)
    has_mass_name = (MASS_NAME_PATTERN.fullmatch(name) or contains_mass_name) and not is_independent
    description = metadata.text.partition(" | ")[2]
    return bool(has_mass_name or same_fit or SAME_FIT_PATTERN.search(description))
