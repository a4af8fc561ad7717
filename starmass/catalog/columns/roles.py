"""What a column's UCD, description and name say about its role. The values are not read here."""

import re
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

STELLAR_MASS_PATTERN = (
    r"(mstars?|mstell(ar)?|(stellar|stars?|s)mass(es)?|massstell(ar)?|massstars?)"
)
LOG = r"(log10|log|lg|ln|l)?"
SUFFIX = r"(log10|log|msun|msol|tot|total|med|median|best|p50|50|totp50)*"
EPOCH = r"(deg|degrees|j2000|2000|icrs|j2000deg|h|hr|hrs|hours?|rad|radians?|hms|dms)?"
FRAME = r"(hel|helio|heliocentric|cmb|lg|obs|rec|sys|opt|rad|radial|sdss|hi|gal)"
VELOCITY = (
    rf"(cz{FRAME}?|(v|vel|velocity)({FRAME}|r|los|gsr|lsr)|{FRAME}?(vel|velocity)|h?rv)(kms)?"
)
PHOTOMETRIC = r".*(z(phot|ph|peak|pdf)|phot(o|ometric)?(z|redshift)|redshiftphot).*|zp|pz"
RENAMED_COLUMN_SUFFIX = " (file)"  # for a column with a standard name but not that role


def _build_distance_word_pattern(target: str) -> str:
    """Match a distance and its target anywhere among a name's words, apart or run together."""
    return rf"(\bd\b|dist|\bsep).*{target}|{target}.*(dist|\bsep)|(\br ?|d)(to|2|perp|min)?{target}"


def _build_distance_patterns(target: str, paper_name: str) -> tuple[str, ...]:
    pattern = rf"(d|r|dist|distance)(to)?(nearest)?{target}|{target}dist(ance)?"
    return f"distdir{paper_name}angdiam", rf"({pattern})([km]?pch?)?"


# For each role, patterns for the output of `normalize_name`, the most specific first.
ROLE_NAME_PATTERNS = {
    "id": (
        "specobjid",
        "id",
        "(best)?objid|(galaxy|gal|object|source|target|cata?)id",
        "key|name|galaxy|object|(galaxy|gal|object|obj)name|designation|plateifu",
        ".*(id|no|nr|num|number|name)|id.*",
    ),
    "mass": (
        "cataloglogmass|chabriermilestotalmass",  # beside the first, log_mass is our own estimate
        rf"{LOG}({STELLAR_MASS_PATTERN}|mass){SUFFIX}|(log10|log|lg|ln)ms?{SUFFIX}|chabrier.*totalmass",
        rf".*({STELLAR_MASS_PATTERN}|mass).*|(log10|log|lg)m.*|.*mstel.*",
    ),
    "ra": (rf"(ra|rightascension){EPOCH}", rf"(alpha|(plug|obj|gal|target|fiber)ra){EPOCH}"),
    "dec": (rf"(decl?|de|declination){EPOCH}", rf"(delta|(plug|obj|gal|target|fiber)dec){EPOCH}"),
    "redshift": (
        "redshift",
        f"z(spec|sp|noqso|best|{FRAME})|(spec|best|nsa|{FRAME})z|(spec|obs)redshift",
        VELOCITY,
        "z",  # also a metallicity, a band and a Cartesian axis
    ),
    "plate": ("plate", "plateid|tile|tileid"),
    "dist_filament": _build_distance_patterns("(fil|fila|filaments?|skel|skeleton)", "fila"),
    "dist_knot": _build_distance_patterns("(knots?|nodes?)", "knots"),
    "dist_mode": _build_distance_patterns("(modes?|peaks?)", "modes"),
}
# The weakest match: one word of a longer name.
ROLE_WORD_PATTERNS = {
    "ra": r"^ra( ?deg)?\b|\bra$",
    "dec": r"^dec?( ?deg)\b|^dec\b|\bdec$",
    "redshift": r"redshift|^z1?\b|\bcz\b",
    "dist_filament": _build_distance_word_pattern("(fil(?![elt])|skel|spine)"),
    "dist_knot": _build_distance_word_pattern("(knot|node)"),
}
# For each role, its UCD and the start of its description.
ROLE_METADATA_PATTERNS = {
    "id": (r"meta\.id(;meta\.main)?", r"(unique |galaxy |object |source )+(id|identifier|name)\b"),
    "mass": (r"phys\.mass.*", r"(\S+ ){0,5}stellar mass(?![- ](to|surface|density|weighted))"),
    "ra": (r"pos\.eq\.ra.*", r"(\S+ ){0,2}right ascension"),
    "dec": (r"pos\.eq\.dec.*", r"(\S+ ){0,2}declination"),
    "redshift": (
        r"src\.redshift.*|spect\.dopplerveloc(\.opt|\.radio)?(;.*)?|phys\.veloc;pos\.helio.*",
        r"(\S+ ){0,3}(redshift|(recession(al)?|radial|heliocentric|systemic) velocity)",
    ),
    "dist_filament": ("", r"(\S+ ){0,2}distance (to|from) .*(filament|skeleton)"),
    "dist_knot": ("", r"(\S+ ){0,2}distance (to|from) .*(knot|node)"),
}
# Words that make a column an uncertainty, a bound or a flag, and not the quantity itself.
UNCERTAINTY_PATTERN = re.compile(
    r"err|unc(?!or)|sigma|ivar|flag|warn|qual|conf|^(ca)?e ?(log|m)|\d ?sig|^(min|max|l (?!star))|"
    r"\b(e|em|ep|ul|ll|lo|hi$|up|low|upper|lower|std|sd|[plu]?(16|84)|[lu](68|95|99)|p2p5|p97p5|"
    r"(min|max)(imum|\d*)|pm|offset|lim|limit|ref|reference)\b"
)
ERROR_PATTERN = re.compile(r"err|uncert|^e \w|\w e\b|flag")
GROUP_PATTERN = re.compile(r"gro?u?p|cluster|fof|(?<!sub)halo|host|neighbou?r|\b(cl|lens|bcg)\b")
NON_STELLAR_MASS_PATTERN = re.compile(
    r"(?<!sub)halo|gas|dyn|dust|vir|(?<!su)bh|black|bary|dark|\bdm\b|mol|200|500|[2t]mass|"
    r"m(ass)? ?h ?[i12]?\b|mhi"
)
# Words that say that a mass is that of the stars.
STELLAR_PATTERN = re.compile(r"star(?! ?form)|stel|\bsmass|\b(log ?)?(sm|ms)\b|surviv|living")
# For each role, words that suggest another quantity. They rank a candidate last.
CONFLICT_PATTERNS = {
    "mass": re.compile(
        rf"{NON_STELLAR_MASS_PATTERN.pattern}|\b(age|old|young)\b|sfr|ratio|frac|metal|dens|weight|"
        r"light|mag|flux|loss|formed|\bfib|bulge|\bdis[ck]|remnant|sfh|moverl|^d(el)? ?(log|m)"
    ),
    "redshift": re.compile(
        r"metal|abund|\bform|mag|flux|\bext|corr\b|sun|solar|axis|coord|\b(sn|snr)\b"
    ),
}
DISTANCE_CONFLICT_PATTERN = re.compile(
    r"^l(o?g|n)|\b(log|lg|ln)|norm|along|over|ratio|\bdeg|arc|rank|\bbin|dens|len|rad"
)
# A distance from the observer, and words for a distance from something else.
DISTANCE_PATTERN = re.compile(r".*dist(?!.*mod).*|d(l|a|c|lum|com)?([km]pch?)?")
SEPARATION_PATTERN = re.compile(
    r"near|\d ?(th|nn)|edge|bound|border|cent|void|wall|proj|sep|\bto\b"
)


@dataclass(frozen=True)
class ColumnMetadata:
    """What a file says about one column."""

    name: str
    unit: str = ""
    ucd: str = ""
    description: str = ""

    @property
    def text(self) -> str:
        """The words of the name, the description's opening phrase, and the UCD."""
        phrase = re.split(r"[,;.(]| (?:from|in|for|with|at|using|assuming) ", self.description)[0]
        return " | ".join(filter(None, [tokenize_name(self.name), phrase, self.ucd]))

    def is_described_as(self, role: str) -> bool:
        """Return whether the metadata gives the column this role."""
        ucd, description_pattern = ROLE_METADATA_PATTERNS.get(role, ("", "$^"))
        by_ucd = bool(self.ucd and re.fullmatch(ucd, self.ucd))
        by_ucd &= role != "mass" or self.get_name_rank(role) is not None  # any mass is phys.mass
        return by_ucd or bool(self.description and re.match(description_pattern, self.description))

    def get_name_rank(self, role: str) -> int | None:
        """Return the rank of the name's match to `role` (0 is the best), or None."""
        patterns, name = ROLE_NAME_PATTERNS[role], normalize_name(self.name)
        if self.name.endswith(RENAMED_COLUMN_SUFFIX):
            return None
        rank = next((k for k, pattern in enumerate(patterns) if re.fullmatch(pattern, name)), None)
        if rank is None and role == "redshift" and self.is_photometric:
            return len(patterns) + 1
        word_pattern = ROLE_WORD_PATTERNS.get(role)
        if rank is None and word_pattern and re.search(word_pattern, tokenize_name(self.name)):
            return len(patterns)
        return rank

    def conflicts_with(self, role: str) -> bool:
        """Return whether its words suggest another quantity, as an error or a group's property.

        Such a column is not chosen unasked, but a question still offers it.
        """
        rank = self.get_name_rank(role)
        is_strong_match = rank in (0, 1)  # only metadata overrides these
        text = self.text.partition(" | ")[2] if is_strong_match else self.text
        if role.startswith("dist"):
            is_scaled = not is_strong_match and DISTANCE_CONFLICT_PATTERN.search(text)
            return bool(is_scaled or ERROR_PATTERN.search(text))
        if role == "plate" or (is_strong_match and role in ("ra", "dec")):
            return "error" in text
        patterns = [UNCERTAINTY_PATTERN, GROUP_PATTERN, CONFLICT_PATTERNS.get(role)]
        if is_strong_match and role == "redshift" and self.is_described_as(role):
            patterns = [ERROR_PATTERN, GROUP_PATTERN]
        is_total_mass = role == "mass" and "subhalo" in text and not self.is_stellar
        return is_total_mass or any(pattern and pattern.search(text) for pattern in patterns)

    @property
    def is_uncertainty(self) -> bool:
        """Whether the column is said to hold an error, a bound or a flag."""
        return bool(UNCERTAINTY_PATTERN.search(self.text))

    @property
    def is_stellar(self) -> bool:
        """Whether the name or the description says that the quantity is that of the stars."""
        return bool(STELLAR_PATTERN.search(self.text))

    @property
    def is_web_distance(self) -> bool:
        """Whether the name is that of a distance to a filament, a knot or a mode."""
        roles = (role for role in ROLE_NAME_PATTERNS if role.startswith("dist"))
        return any(self.get_name_rank(role) is not None for role in roles)

    @property
    def is_photometric(self) -> bool:
        """Whether the column is said to hold photometric redshifts."""
        stated = re.search(r"redshift\.phot|photometric redshift|photo-?z", self.text)
        return bool(stated or re.fullmatch(PHOTOMETRIC, normalize_name(self.name)))

    @property
    def is_distance(self) -> bool:
        """Whether the name or the unit is that of a distance, and it is no redshift."""
        match = DISTANCE_PATTERN.fullmatch(normalize_name(self.name)) or "Mpc" in self.unit
        is_redshift = self.get_name_rank("redshift") is not None or self.is_described_as("redshift")
        return bool(match) and not is_redshift

    @property
    def is_observer_distance(self) -> bool:
        """Whether it is a distance, with no word for an origin other than the observer."""
        is_separation = GROUP_PATTERN.search(self.text) or SEPARATION_PATTERN.search(self.text)
        return self.is_distance and not (
            is_separation or self.is_web_distance or self.is_uncertainty
        )

    @property
    def is_velocity(self) -> bool:
        """Whether the column is said to hold velocities."""
        match = re.fullmatch(VELOCITY, normalize_name(self.name))
        return bool(match or re.search(r"veloc|\bcz\b", self.text))


def extract_column_metadata(raw: pd.DataFrame) -> dict[str, ColumnMetadata]:
    """Return each column's unit, UCD and description. The unit may be a suffix of the name."""
    units, ucds, texts = (raw.attrs.get(key, {}) for key in ("units", "ucds", "descriptions"))
    metadata = {}
    for name in raw.columns:
        bracket = re.search(r"\[(.+)\]$", name)
        suffix = re.search(r"(?<=[a-z_ ])([kM]pc|mpc)(_?h)?$|(?<=[_ ])pc$|(?<![_ ]in)_1e\d+$", name)
        angle = get_position_role(name) and re.search(
            r"(deg|h|hrs?|hours?|rad)(rees|ians)?$", normalize_name(name)
        )
        unit = bracket[1] if bracket else angle[1] if angle else suffix[0] if suffix else ""
        unit = re.sub(r"(?<=pc)_?h$", "/h", unit).replace("mpc", "Mpc").lstrip("_")
        stated = str(units.get(name) or "").strip("- ")
        ucd, text = (str(table.get(name) or "").lower().strip("?* ") for table in (ucds, texts))
        metadata[name] = ColumnMetadata(name, stated or unit, ucd, text)
    return metadata


def normalize_name(name: str) -> str:
    """Reduce a name to lower-case letters and digits, without a unit in brackets."""
    return tokenize_name(name).replace(" ", "")


@lru_cache(maxsize=2**14)
def tokenize_name(name: str) -> str:
    """Split a name into lower-case words, without a unit in brackets: zSpec_1 is "z spec 1"."""
    name = re.sub(r"\s+[(\[].*[)\]]$|\[.*\]$|\((deg|[Mmk]pc|km/s)\)$", "", name)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"([mM])_?[*★⋆]", r"\1star", name))
    return " ".join(re.split(r"[\W_]+", name.lower())).strip()


def is_id_name(name: str) -> bool:
    """Return whether a column's name marks its values as labels, to be kept as text."""
    match = re.fullmatch("|".join(ROLE_NAME_PATTERNS["id"][:-1]), normalize_name(name))
    return bool(match or re.search(r"(?i:[_ ]id$|^id[_ ]|objid)|[a-z]I[Dd]$", name))


def is_role_name(name: str) -> bool:
    """Return whether a column of this name could have a role."""
    patterns = ["z", *(pattern for tiers in ROLE_NAME_PATTERNS.values() for pattern in tiers[:2])]
    return bool(re.fullmatch("|".join(patterns), normalize_name(name)))


def get_position_role(name: str) -> str | None:
    """Return "ra" or "dec" if that is what the name suggests."""
    for role in ("ra", "dec"):
        if re.fullmatch("|".join(ROLE_NAME_PATTERNS[role]), normalize_name(name)):
            return role
    return None
