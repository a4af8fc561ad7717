import subprocess
import sys

from starmass.runtime.files import write_atomically
from starmass.scratch import open_scratch_directory

WRITER_SCRIPT = """
import sys
from starmass.runtime.files import write_atomically

with write_atomically(sys.argv[1]) as path:
    path.write_text("partial")
    print(path, flush=True)
    input()
"""


def test_next_run_deletes_the_files_of_a_killed_process_only(tmp_path):
    command = [sys.executable, "-c", WRITER_SCRIPT, tmp_path / "first.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        partial_path = tmp_path / process.stdout.readline().decode().strip()
        with open_scratch_directory(tmp_path):
            assert partial_path.read_text() == "partial"
        process.kill()
    assert partial_path.exists()
    with write_atomically(tmp_path / "second.csv") as path:
        path.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["second.csv"]


def test_open_scratch_directory_keeps_others_of_the_same_process(tmp_path):
    with open_scratch_directory(tmp_path) as first, open_scratch_directory(tmp_path) as second:
        assert first != second and first.is_dir() and not any(second.iterdir())
    assert not any(tmp_path.iterdir())
