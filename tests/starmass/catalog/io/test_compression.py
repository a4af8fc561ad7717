from compression import bz2, gzip, lzma, zstd
from pathlib import Path

import pandas as pd
import pytest

from starmass.catalog.sources.positions import get_positions_path
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import CSV, EXPECTED, load_content


@pytest.mark.parametrize("module", [bz2, gzip, lzma, zstd])
def test_load_catalog_decompresses_and_rejects_truncated_stream(tmp_path, module):
    content = module.compress(CSV[:50].encode()) + module.compress(CSV[50:].encode())
    pd.testing.assert_frame_equal(load_content(tmp_path / "a", content), EXPECTED)
    with pytest.raises(InputError, match="Compressed file ended"):
        load_content(tmp_path / "a", content[:-12])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_get_positions_path_keeps_compression_suffix(suffix):
    assert get_positions_path(Path(f"a.csv.{suffix}")) == Path(f"a.positions.csv.{suffix}")
