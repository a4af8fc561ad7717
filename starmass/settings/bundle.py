"""A saved analysis: its settings, the content of every input, and one archive that holds all."""

import io
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from string import digits

from starmass.catalog.sources.loading import list_field_files
from starmass.catalog.sources.positions import get_positions_path
from starmass.errors import InputError
from starmass.formatting import format_name_list
from starmass.runtime.hashing import hash_file
from starmass.settings.model import OPTIONS, Settings
from starmass.settings.saved import (
    MAX_FILE_BYTES,
    InputHashes,
    parse_settings_file,
    strip_local_paths,
    strip_table_selector,
    to_json,
)

SETTINGS_FILE_NAME = "settings.json"


def list_input_files(settings: Settings) -> dict[str, list[Path]]:
    """Return the files that each field reads: its own, and any positions or ReadMe beside it."""
    return {
        field: [p for p in list_field_files(field, path) if p.is_file()]
        for field, path in settings.files().items()
    }


def compute_input_hashes(settings: Settings) -> InputHashes:
    return {
        field: {path.name: hash_file(path) for path in paths}
        for field, paths in list_input_files(settings).items()
    }


def serialize_settings(settings: Settings) -> str:
    """Return the settings file, which identifies inputs by SHA-256 and omits directories."""
    return to_json(strip_local_paths(settings), compute_input_hashes(settings))


def verify_inputs(settings: Settings, recorded: InputHashes) -> None:
    """Raise InputError if an input file is absent or differs from its `recorded` hash."""
    actual = compute_input_hashes(settings)
    for field in recorded.keys() & actual.keys():
        saved, current = recorded[field], actual[field]
        if absent := [name for name in saved if name not in current]:
            raise InputError(
                f"These settings need {format_name_list(absent)}, beside the settings file."
            )
        if changed := [name for name in current if current[name] != saved.get(name)]:
            raise InputError(
                f"These settings were not saved with this {format_name_list(changed)}. "
                "Bring back the files of that time, or choose today's with "
                f"--{field.rstrip(digits)}."
            )


def locate_inputs(
    settings: Settings,
    recorded: InputHashes,
    available: Iterable[Path],
    stage_files: Callable[[Mapping[str, Path]], Path],
) -> dict[str, str]:
    """Find each input among the `available` files, by content or, if none is recorded, by name.

    No other path is looked up. `stage_files` puts files in one directory, and returns it.

    Returns
    -------
    dict
        The path for each field that names a file.
    """
    available, paths, absent, different = list(available), {}, list[str](), list[str]()
    by_name = {path.name: path for path in reversed(available)}
    by_content = {hash_file(path): path for path in reversed(available)} if recorded else {}
    for field, source in settings.files().items():
        name = strip_table_selector(Path(source).name)
        expected = recorded.get(field) or dict.fromkeys(
            _list_companion_names(field, name, by_name), ""
        )
        matches = {
            k: by_content.get(v) if v else by_name.get(k) for k, v in {name: "", **expected}.items()
        }
        for file_name in (k for k, path in matches.items() if path is None):
            (different if file_name in by_name else absent).append(file_name)
        if files := {k: path for k, path in matches.items() if path and all(matches.values())}:
            paths[field] = str(stage_files(files) / Path(source).name)
    if different:
        raise InputError(
            f"Your {format_name_list(different)} is not the file that these settings were "
            "saved with: its content differs. Add the original."
        )
    if absent:
        raise InputError(f"These settings need {format_name_list(absent)}. Add that here too.")
    return paths


def _list_companion_names(field: str, name: str, available_names: Iterable[str]) -> list[str]:
    positions_name = get_positions_path(Path(name)).name
    return [positions_name] if field == "catalog" and positions_name in available_names else []


def build_archive(settings: Settings, is_allowed: Callable[[Path], bool]) -> bytes:
    """Return a ZIP file of the settings and of the inputs that pass `is_allowed`."""
    file, relative_paths = io.BytesIO(), strip_local_paths(settings).files()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(SETTINGS_FILE_NAME, serialize_settings(settings))
        for field, paths in list_input_files(settings).items():
            for path in filter(is_allowed, paths):
                archive.write(path, Path(relative_paths[field]).with_name(path.name))
    return file.getvalue()


def read_settings(path: str | Path, replaced: Collection[str] = ()) -> Settings:
    """Read a settings file of this or any earlier release.

    Parameters
    ----------
    path : str or Path
        JSON, up to 1 MB. The files that it names are found relative to it. If it records their
        SHA-256, a file that is absent or different is refused.
    replaced : collection of str
        Fields that the caller will change, whose files are not checked.

    Returns
    -------
    Settings
    """
    with (path := Path(path).expanduser()).open("rb") as file:
        settings, inputs = parse_settings_file(file.read(MAX_FILE_BYTES + 1))
    files: dict = {
        name: path.parent / Path(file).expanduser() for name, file in settings.files().items()
    }
    settings = settings.replace_files(files)
    fields = {key: key if key in OPTIONS else "joins" for key in inputs}
    verify_inputs(settings, {key: inputs[key] for key in inputs if fields[key] not in replaced})
    return settings
