"""Overwrite protection. Each output leaves a record, by which a later run knows that it is ours and unedited."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from kinemime.common.atomic_files import atomic_write
from kinemime.common.backups import flush_to_disk, move_to_backup, would_lose_content
from kinemime.common.digests import file_digest, text_digest
from kinemime.common.errors import InputError
from kinemime.common.folders import default_cache_folder, writable_folder

BATCH_RECORDS = ".kinemime"


@dataclass(frozen=True)
class OutputRecord:
    content: str = ""  # the output's digest
    source: str = ""  # the file that it was made from
    recipe: str = ""  # a digest of all that decided it, if its writer can tell


@contextmanager
def output_file(
    path: Path, source: Path | None = None, *, is_recording: bool = False, recipe: str = "", in_batch: bool = False
) -> Iterator[Path]:
    """As `atomic_write`, but only our own unedited output is simply replaced. Any other file is backed up.

    A file that we never wrote stays in place, with an error, if the user is unlikely to have meant it: in a batch, or
    where it looks like a second `source`. An output that `is_recording` is the last copy once its source is gone.
    """
    with atomic_write(path) as draft:
        yield draft
        flush_to_disk(draft)
        record = OutputRecord(file_digest(draft), str(source.resolve()) if source else "", recipe)
        needs_backup = would_lose_content(path, draft) and not _may_overwrite(path, source, is_recording, in_batch)
        # Recorded first, so that a run that is killed leaves no output without its record.
        if in_batch:
            _write_record(batch_record_file(path), record)
        with suppress(OSError):  # without it, the next run only takes more care
            _write_record(_user_record_file(path), record)
        if needs_backup:
            move_to_backup(path)


def _may_overwrite(path: Path, source: Path | None, is_recording: bool, in_batch: bool) -> bool:
    records = _records(path)
    if not records and in_batch:
        raise InputError(f"{path}: It is there already, and kinemime did not write it. Move it, or use another folder.")
    is_like_source = source is not None and _look_alike(path, source)
    if not records and is_like_source:
        raise InputError(
            f"{path}: It is there already, and looks like another input. Choose a new `output=`, or remove it first."
        )
    content = file_digest(path)
    matching = next((record for record in records if record.content == content), None)
    if matching is None:
        return False
    if not (source and matching.source) or matching.source == str(source.resolve()):
        return True
    return not is_like_source and (not is_recording or Path(matching.source).exists())


def _look_alike(path: Path, source: Path) -> bool:
    """Whether both have one folder and ending, as when a shell glob takes the place of a forgotten output name."""
    kinds = {(_ending(file), file.absolute().parent.resolve()) for file in (path, source)}
    return len(kinds) == 1


def _ending(path: Path) -> str:
    inner = Path(path.stem).suffix.lower()
    return (inner if inner in (".pose", ".joints", ".unitree") else "") + path.suffix.lower()


def was_made_by(path: Path, recipe: str, *, in_batch: bool = False) -> bool:
    """Whether the output is exactly what was written under this recipe."""
    records = _read_records([batch_record_file(path)]) if in_batch else _records(path)
    contents = [record.content for record in records if record.recipe == recipe]
    return bool(contents) and path.exists() and _content(path) in contents


def is_unedited_output(path: Path, source: Path) -> bool:
    """Whether the file is exactly what was written from this source."""
    contents = [record.content for record in _records(path) if record.source == str(source.resolve())]
    return bool(contents) and file_digest(path) in contents


def record_output(path: Path, recipe: str, *, in_batch: bool = False) -> None:
    """Record an output whose writer protects earlier files by itself."""
    with suppress(OSError):
        file = batch_record_file(path) if in_batch else _user_record_file(path)
        _write_record(file, OutputRecord(_content(path), recipe=recipe))


def _content(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return text_digest(repr([(file.relative_to(path).as_posix(), file_digest(file)) for file in files]))


def batch_record_file(path: Path) -> Path:
    """It lies beside the output, where every machine of a cluster finds it."""
    return path.parent / BATCH_RECORDS / text_digest(path.name)[:20]


def _user_record_file(path: Path) -> Path:
    return (
        writable_folder(default_cache_folder() / "outputs") / text_digest(str(path.parent.resolve() / path.name))[:32]
    )


def _records(path: Path) -> list[OutputRecord]:
    files = [batch_record_file(path)]
    with suppress(OSError):
        files.append(_user_record_file(path))
    return list(_read_records(files))


def _read_records(files: Iterable[Path]) -> Iterator[OutputRecord]:
    for file in files:
        try:
            yield OutputRecord(**json.loads(file.read_bytes()))
        except OSError:
            continue
        except (ValueError, TypeError):  # it still shows that we wrote something there
            yield OutputRecord()


def _write_record(file: Path, record: OutputRecord) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(asdict(record)))
