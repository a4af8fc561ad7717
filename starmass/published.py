"""The built-in published catalogues: each is downloaded once, checked, and cached."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from starmass.cache import get_cache_directory
from starmass.errors import InputError
from starmass.references import FIREFLY, RELEASES, Citation


@dataclass(frozen=True)
class PublishedCatalog:
    """A catalogue that its authors serve at a fixed address."""

    key: str  # as in `--catalog KEY` and `STARMASS_KEY_URL`
    name: str
    credit: str
    url: str
    sha256: str
    size: int  # bytes
    title: str  # the heading of its card on the Data page
    description: str
    menu_label: str
    button_label: str
    citations: tuple[Citation, ...]
    z_range: tuple[float, float] | None = None  # of the default sample

    @property
    def path(self) -> Path:
        """The path of the cached file."""
        return get_cache_directory() / self.url.rpartition("/")[2]

    def matches_file(self, path: Path) -> bool:
        """Return whether a file is this catalogue, byte for byte."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256

    def is_cached(self) -> bool:
        """Return whether the catalogue can be opened without a download."""
        return self.matches_file(self.path)

    def fetch_file(self) -> Path:
        """Return the cached file, downloading it first if it is absent or damaged."""
        path = self.path
        if self.is_cached():
            return path
        import pooch  # slow to import, and needed once
        import requests

        url = os.environ.get(f"STARMASS_{self.key.upper()}_URL") or self.url
        pooch.get_logger().setLevel("WARNING")
        try:
            download = pooch.HTTPDownloader(timeout=30)
            pooch.retrieve(url, self.sha256, path.name, path.parent, downloader=download)
        except requests.HTTPError as error:
            cause = f"the server answered {str(error).partition(' for url')[0]}"
        except requests.RequestException:
            cause = "the connection failed; check your network"
        except OSError as error:
            cause = f"the cache folder {path.parent} cannot be written ({error.strerror})"
        except ValueError:
            cause = "the file that arrived has the wrong SHA-256 hash"
        else:
            return path
        raise InputError(
            f"{self.name} could not be downloaded: {cause}. Nothing was saved. "
            f"Try again, or fetch {url} yourself and open it as a file."
        )


PAPER = PublishedCatalog(
    "paper",
    "The paper's SDSS DR16 catalogue",
    "Zhang, Giessing & Chen (Debias-Infer); data by the SDSS collaboration",
    "https://raw.githubusercontent.com/zhangyk8/Debias-Infer/"
    "04fe1d7cd91648e46afb64142ec8ecf4a39d9ec3/"
    "Paper_Code/SDSS_Applications/SDSS_Data/SDSS_gal_redshift04.csv",
    "0f1b0a3c25de22006e2ca73344be3e359b5929a895df2574f8c27b9cae457a49",
    2_835_290,
    title="The paper's catalogue",
    description="2,235 SDSS DR16 galaxies at redshift 0.400 to 0.401, with Firefly masses and "
    "distances to filaments, from Zhang, Giessing & Chen.",
    menu_label="SDSS: the paper's galaxies",
    button_label="Load the real SDSS catalogue",
    citations=(Citation("The galaxies", *RELEASES["DR16"]), *FIREFLY),
    z_range=(0.4, 0.4005),
)
ECO = PublishedCatalog(
    "eco",
    "The ECO survey, DR1",
    "Moffett et al. 2015, the Environmental COntext (ECO) catalogue",
    "https://raw.githubusercontent.com/galastrostats/general/"
    "e7171706c51cb67dfa3934ce141b9a99cc5c0050/ECO_DR1_withradec.csv",
    "bc55068a696573e39e5ae92c4a61e2d0cf3591b06b33f2003823c323d054eda1",
    854_409,
    title="The ECO survey",
    description="12,681 nearby galaxies, with the Coma cluster and the Great Wall, from Moffett et "
    "al. (2015). All have a mass.",
    menu_label="ECO: nearby galaxies",
    button_label="Load the real ECO survey",
    citations=(
        Citation(
            "The galaxies and their masses",
            "Moffett et al. (2015), ECO and RESOLVE: Galaxy Disk Growth in Environmental Context, "
            "ApJ 812, 89",
            "1508.00948",
        ),
    ),
)
PUBLISHED_CATALOGS = {entry.key: entry for entry in (PAPER, ECO)}
