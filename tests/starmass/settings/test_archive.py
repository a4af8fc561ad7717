import io
import zipfile

import pytest

from starmass.errors import InputError
from starmass.settings.archive import iter_archive_members

MEMBERS = [("settings.json", b'{"version": 3}' * 5), ("galaxies.csv", b"id,mass\n1,10.5\n" * 5)]
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def build_archive(method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in MEMBERS:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("method", METHODS)
def test_damaged_archive_is_rejected_before_any_member_is_yielded(method):
    """Covers bad checksums, invalid compressed data, unknown methods and wrong offsets."""
    intact, rejected_count = build_archive(method), 0
    assert list(iter_archive_members("a.zip", intact, 10**6)) == MEMBERS
    for index, byte in enumerate(intact):
        for damaged in (intact[:index], intact[:index] + bytes([byte ^ 85]) + intact[index + 1 :]):
            contents = []
            try:
                for _, content in iter_archive_members("a.zip", damaged, 10**6):
                    contents.append(content)
            except InputError:
                rejected_count += 1
                assert not contents
            assert set(contents) <= set(dict(MEMBERS).values())
    assert rejected_count > 1.5 * len(intact)
