"""The references that both a published catalogue and a pull from SDSS may cite."""

from typing import NamedTuple


class Citation(NamedTuple):
    role: str
    reference: str
    arxiv: str


RELEASES = {
    "DR16": (
        "Ahumada et al. (2020), The 16th Data Release of the Sloan Digital Sky Surveys, "
        "ApJS 249, 3",
        "1912.02905",
    ),
    "DR17": ("Abdurro'uf et al. (2022), SDSS Data Release 17, ApJS 259, 35", "2112.02026"),
    "DR18": ("Almeida et al. (2023), SDSS Data Release 18, ApJS 267, 44", "2301.07688"),
    "DR19": ("SDSS Collaboration (2025), SDSS Data Release 19", "2507.07093"),
}


FIREFLY = (
    Citation(
        "The fits of stellar mass",
        "Wilkinson et al. (2017), Firefly: a full spectral fitting code, MNRAS 472, 4297",
        "1711.00865",
    ),
    Citation("The Firefly catalogue of SDSS masses", "Comparat et al. (2017)", "1711.06575"),
)
