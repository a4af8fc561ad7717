from pathlib import Path

from starmass.catalog import get_cache_directory


def test_get_cache_directory_falls_back_to_temporary_directory(monkeypatch, tmp_path):
    (tmp_path / "home").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: Path(tmp_path, "home", name))
    monkeypatch.setenv("STARMASS_CACHE", "")
    assert get_cache_directory() == get_cache_directory() and get_cache_directory().is_dir()
