"""The location of the on-disk cache."""

import os
from pathlib import Path

import platformdirs

from starmass.scratch import create_process_directory


def get_cache_directory() -> Path:
    """Return the directory for downloads: $STARMASS_CACHE, or the user's cache.

    If that does not exist and cannot be created, the process uses a temporary directory.
    """
    if not os.environ.get("STARMASS_CACHE"):
        directory = platformdirs.user_cache_path("starmass")
        ancestor = next(filter(os.path.exists, (directory, *directory.parents)))
        if ancestor == directory or (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
            return directory
        os.environ["STARMASS_CACHE"] = str(create_process_directory())
    return Path(os.environ["STARMASS_CACHE"])
