import io
import sys

import pytest

from starmass.cli import main
from starmass.transliteration import enable_console_transliteration


def test_console_transliterates_unencodable_characters(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252"))
    enable_console_transliteration()
    print("Boötes: −0.01 ± 0.002, γ ≤ 1, Δz, log M☉", end="", flush=True)
    printed = sys.stdout.buffer.getvalue().decode("cp1252")
    assert printed == "Boötes: -0.01 ± 0.002, gamma <= 1, Deltaz, log Msun"


@pytest.mark.parametrize("arguments", ["--help", "slope --help", "mass --catalog demo --knots 0"])
@pytest.mark.slow
def test_commands_print_on_cp1252_console(monkeypatch, arguments):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit) as exit_info:
        main(arguments.split())
    printed = sys.stdout.buffer.getvalue()
    assert exit_info.value.code == 0 and b"mass" in printed and b"??" not in printed
