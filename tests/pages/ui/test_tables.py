import json


def test_table_puts_varying_columns_first_with_labels(open_page):
    table = open_page("mass").dataframe[0].proto
    order = list(table.column_order)
    assert order.index("estimate") < order.index("subject")
    assert json.loads(table.columns)["std_error"]["label"] == "standard error"
