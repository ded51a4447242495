"""Writes a dataset into a folder that may also hold the user's own files, which are never moved."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinemime.common.atomic_files import atomic_write
from kinemime.common.backups import flush_to_disk, move_to_backup
from kinemime.common.digests import file_digest
from kinemime.common.errors import InputError

_MANIFEST = Path("meta/kinemime.txt")
_INFO = Path("meta/info.json")
_NOTICE = "Written by kinemime. Writing it again replaces these files, and leaves all others alone.\n"
_EARLIER = "earlier"
# LeRobot would take any of these for a part of the new dataset.
_CHUNKS = ("data/chunk-*/file-*.parquet", "meta/episodes/chunk-*/file-*.parquet")


def check_replaceable(path: Path) -> None:
    if path.exists() and not (path / _MANIFEST).is_file() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: It exists, and is not a dataset that kinemime wrote. Choose another name.")


@contextmanager
def dataset_folder(path: Path) -> Iterator[Path]:
    """A draft folder, whose files take the place of the dataset's only if the block succeeds."""
    check_replaceable(path)
    # Within a dataset that is there, since it may be a link to another disk.
    is_new = not (path / _MANIFEST).is_file()
    with atomic_write(path if is_new else path / _MANIFEST) as draft:
        folder = draft if is_new else draft.with_name("dataset")
        folder.mkdir()
        yield folder
        digests = {file.relative_to(folder): file_digest(file) for file in sorted(folder.rglob("*")) if file.is_file()}
        listing = _NOTICE + "".join(f"{digest}  {name.as_posix()}\n" for name, digest in digests.items())
        (folder / _MANIFEST if is_new else draft).write_text(listing)
        if not is_new:
            _exchange_files(path, folder, digests)
        elif path.exists():
            path.rmdir()


def _exchange_files(path: Path, draft: Path, digests: dict[Path, str]) -> None:
    """`info.json` goes first and comes last, so that an interrupted exchange never loads as a mix of the two."""
    listed = re.findall(r"^([0-9a-f]{64})  ", (path / _MANIFEST).read_text(errors="replace"), re.MULTILINE)
    ours = {*listed, *digests.values()}
    chunks = [file.relative_to(path) for pattern in _CHUNKS for file in path.glob(pattern)]
    for name in digests:
        flush_to_disk(draft / name)
        (path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in dict.fromkeys([_INFO, *digests, *chunks]):
        if (path / name).is_file() and file_digest(path / name) not in ours:
            move_to_backup(path / name, like=path / _EARLIER / name)
        (path / name).unlink(missing_ok=True)
    for name in sorted(digests, key=lambda name: name == _INFO):
        (draft / name).replace(path / name)
