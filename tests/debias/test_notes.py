import copy
import json
import pickle

import pytest

from debias.notes import Note


def test_note_keeps_code_and_severity_when_copied():
    note = Note("Few masses.", "few-outcomes", "warning")
    assert json.dumps([note]) == '["Few masses."]'
    for duplicate in (pickle.loads(pickle.dumps(note)), copy.deepcopy(note)):
        assert (duplicate, duplicate.code, duplicate.severity) == (
            "Few masses.",
            "few-outcomes",
            "warning",
        )
    assert Note("", "x").severity == "info"
    with pytest.raises(ValueError, match="severity"):
        Note("", "x", "fatal")
