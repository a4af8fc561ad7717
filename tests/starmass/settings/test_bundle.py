import hashlib
import json
import zipfile

import pytest

from starmass.settings import bundle, saved
from starmass.settings.archive import iter_archive_members
from starmass.settings.model import Settings


def test_read_settings_resolves_paths_relative_to_file(tmp_path):
    local_settings = saved.strip_local_paths(Settings(catalog="/elsewhere/demo"))
    (tmp_path / "s.json").write_text(saved.to_json(local_settings))
    assert bundle.read_settings(tmp_path / "s.json").catalog == str(tmp_path / "demo")


@pytest.mark.slow
def test_bundle_of_version_2_keeps_measured_slope(shared_data, run_cli, tmp_path):
    content = (shared_data / "surveys" / "ECO_DR1_withradec.csv").read_bytes()
    inputs = {"catalog": {"eco.csv": hashlib.sha256(content).hexdigest()}}
    values = {"version": 2, "catalog": "./eco.csv", "knots": 0, "hold": ["density"]}
    with zipfile.ZipFile(path := tmp_path / "analysis.zip", "w") as archive:
        archive.writestr(bundle.SETTINGS_FILE_NAME, json.dumps(values | {"inputs": inputs}))
        archive.writestr("eco.csv", content)
    for name, member in iter_archive_members(path.name, path.read_bytes(), 10**8):
        (tmp_path / name).write_bytes(member)
    run = run_cli("slope", "--settings", tmp_path / bundle.SETTINGS_FILE_NAME, "--json")
    assert json.loads(run.out)["results"][0]["estimate"] == pytest.approx(-0.153488, abs=1e-6)
