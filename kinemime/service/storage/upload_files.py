"""Files from clients, under names that cannot leave their folder."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from kinemime.common.errors import InputError
from kinemime.pipeline.formats.readers.reader_table import READERS
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.service.client_errors import NotFoundError
from kinemime.service.storage.store import StoredRecord

INPUT_ENDINGS = (*READERS, *VIDEO_ENDINGS, ".json")
COMPANIONS = {".amc": ".asf", ".gltf": ".bin"}  # the ending of the other files that an input may need
_LONGEST_STEM = 160  # bytes, which leaves room for any ending

Sent = tuple[str, BinaryIO]  # the client's name for a file, and its content


def file_name(given: str) -> str:
    """The last part of what the client called it, as any system can store it."""
    path = PurePosixPath(given.replace("\\", "/"))
    stem, ending = (
        re.sub(r'[<>:"|?*]', "_", "".join(filter(str.isprintable, part))) for part in (path.stem, path.suffix[:16])
    )
    return (stem.encode()[:_LONGEST_STEM].decode(errors="ignore").lstrip(". ") or "file") + ending


def file_name_for(name: str, ending: str) -> str:
    """For a name that is no path, and so keeps what stands before a slash."""
    return file_name(re.sub(r"[/\\]", "_", name) + ending)


def save(content: BinaryIO, path: Path) -> Path:
    with path.open("xb") as file:
        shutil.copyfileobj(content, file, 1 << 20)
    return path


def new_upload(sent: Sequence[Sent], folder: Path) -> StoredRecord:
    """Keeps the motion files, the videos and what those need. Textures, notes and the like are left out."""
    named = [(file_name(given), content) for given, content in sent]
    files: dict[str, Path] = {}
    for name, content in named:
        if name.lower().endswith((*INPUT_ENDINGS, *COMPANIONS.values())):
            if (folder / name).exists():
                raise InputError(f"{name}: Two files have this name. Rename one, or send them apart.")
            files[name] = save(content, folder / name)
    if not any(name.lower().endswith(INPUT_ENDINGS) for name in files):
        cause = "An ASF is only a skeleton: send it with an AMC." if files else "Files with this ending are not read."
        raise InputError(f"{named[0][0]}: {cause} Send a video, a score or one of {', '.join(READERS)}.")
    return upload_of(files)


def upload_of(files: dict[str, Path]) -> StoredRecord:
    inputs = [name for name in files if name.lower().endswith(INPUT_ENDINGS)]
    metadata = {"files": list(files), "inputs": inputs, "bytes": sum(path.stat().st_size for path in files.values())}
    return StoredRecord("upload", inputs[0], metadata, files)


def input_of(upload: StoredRecord, name: str | None) -> Path:
    inputs = upload.metadata["inputs"]
    if name is not None and name not in inputs:
        raise NotFoundError(f"The upload has no input {name[:80]!r}. Choose from: {', '.join(inputs[:20])}.")
    return upload.files[name or inputs[0]]
