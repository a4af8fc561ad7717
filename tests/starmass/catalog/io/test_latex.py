import numpy as np
import pandas as pd

from starmass.catalog import serialize_table


def test_serialize_table_escapes_latex():
    text = serialize_table(
        pd.DataFrame({"log_mass": [1.5], "id": [r"\bf 5% & x"]}), "a.tex"
    ).decode()
    assert r"log\_mass & id" in text and r"1.5 & \textbackslash{}bf 5\% \& x" in text


def test_serialize_table_rounds_latex_rows_to_error():
    table = pd.DataFrame(
        {
            "ra": [176.4222612, 0.5, 1],
            "estimate": [-0.0113989, 11.8642, 0.1234567],
            "std_error": [0.0026807, 0.50519, np.nan],
            "p_value": [3.52256e-13, 0.0496123, np.nan],
        }
    )
    assert serialize_table(table, "a.tex").decode().splitlines()[5:8] == [
        r"176.422261 & -0.0114 & 0.0027 & 3.52e-13 \\",
        r"0.500000 & 11.86 & 0.51 & 0.0496 \\",
        r"1.000000 & 0.123457 &  &  \\",
    ]
