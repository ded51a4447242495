import tempfile

import pytest

from kinemime.common.atomic_files import atomic_write


def test_a_folder_that_takes_no_draft_is_reported_by_the_users_file(tmp_path, monkeypatch):
    def refuse(prefix, dir):
        raise PermissionError(13, "Permission denied", f"{dir}/{prefix}x")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    with pytest.raises(PermissionError) as raised, atomic_write(tmp_path / "take.npz"):
        pass
    assert raised.value.filename == str(tmp_path / "take.npz")


def test_a_draft_that_cannot_replace_its_file_is_reported_by_that_file(tmp_path):
    (path := tmp_path / "take.npz").mkdir()
    with pytest.raises(OSError) as raised, atomic_write(path) as draft:
        draft.write_text("")
    assert raised.value.filename == str(path) and list(tmp_path.iterdir()) == [path]
