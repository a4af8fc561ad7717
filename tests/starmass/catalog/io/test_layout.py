import pandas as pd

from starmass.catalog import load_catalog
from tests.starmass.catalog.sample_files import (
    EXPECTED,
    HEADER,
    IDS,
    ROWS,
    format_rows,
    load_content,
)


def test_find_layout_keeps_first_row_with_only_id(tmp_path):
    table = load_content(
        tmp_path / "a", format_rows(rows=[HEADER, ["NGC 1", "", "", "", ""], *ROWS])
    )
    assert table["id"].tolist() == ["NGC 1", *IDS]


def test_find_layout_keeps_all_rows_without_header(tmp_path):
    (tmp_path / "a").write_text(format_rows(" ", ROWS))
    catalog = load_catalog(tmp_path / "a", roles=[("id", "col1"), ("mass", "col4")])
    pd.testing.assert_frame_equal(catalog.table.iloc[:, :2], EXPECTED.iloc[:, :2])
