"""Learns a library from files and folders, or from repetitions that were just recorded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.formats.readers.reader_table import (
    DEFAULT_TRACKER,
    as_motion,
    check_readable,
    check_reading_options,
    load_one_of_many,
    recordings_in,
)
from kinemime.primitives.learned.library import MOST_GESTURES, Library, check_name
from kinemime.primitives.learning.composition import with_sequences_spelt_out
from kinemime.primitives.learning.counter_examples import counter_examples_in
from kinemime.primitives.learning.discovery import discover
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.learning.validation import Labelled, Validation, cross_validate

_PERFORMER = "{performer}"


@dataclass(frozen=True, eq=False)
class Learned:
    """What `learn` made, and from which files."""

    library: Library
    labelled: tuple[Labelled, ...]  # the files in subfolders
    unlabelled: int  # how many unlabelled recordings were read
    skipped: tuple[str, ...]  # a message for each file that could not be used
    validation: Validation | None


class _Example(NamedTuple):
    file: Path
    gesture: str
    within: str  # its path within the gesture's folder


@threadpool_limits.wrap(1)  # on matrices this small, more threads only wait for one another
def learn(
    inputs: Path | str | Iterable[Path | str],
    library: Library | Path | str | None = None,
    *,
    counter_examples: Path | str | Iterable[Path | str] = (),
    count: int | None = None,
    seed: int = 0,
    performer: str | None = None,
    validate: bool = False,
    tracker: str = DEFAULT_TRACKER,
    hands: bool = False,
    input_fps: float | None = None,
    progress: Progress = no_progress,
) -> Learned:
    """Learns a library. A file in a subfolder is an example of the gesture that the subfolder names.

    Other files are unlabelled, and `count` is how many primitives to discover in them. A `library` is refined and
    extended. `performer` is a pattern for an example's path within its subfolder, such as `{performer}_*`; it turns on
    cross-validation by performer. `validate` cross-validates by example instead. `input_fps` is the rate of
    motion files that state none, or a wrong one. `counter_examples` are files and folders that show none of the
    gestures. With those and a `library`, `inputs` may be empty. `hands` tracks the fingers in videos, so that the
    shape of a hand counts.
    """
    library = Library() if library is None else Library.load(library)
    paths = _as_paths(inputs)
    counter_paths = _as_paths(counter_examples)
    counter_files = _counter_files(counter_paths)
    if paths or not (counter_files and library):
        example_files, unlabelled_files = _split_by_label(paths, counter_files)
    else:
        paths = counter_paths
        example_files, unlabelled_files = [], []
    if count is not None and not (unlabelled_files and 1 <= count <= MOST_GESTURES):
        raise InputError(
            f"The count is how many primitives to discover in unlabelled recordings, from 1 to {MOST_GESTURES}. "
            "Give unlabelled files too, or leave it out."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    given = {"tracker": tracker != DEFAULT_TRACKER, "hands": hands, "input_fps": input_fps is not None}
    all_files = [*(example.file for example in example_files), *unlabelled_files, *counter_files]
    check_reading_options(all_files, filter(given.get, given))
    if performer is not None and not example_files:
        raise InputError(f"{paths[0]}: `performer=` is for examples in subfolders, and there are none. Leave it out.")
    performers = [_performer_of(example.file, example.within, performer) for example in example_files]
    skipped: list[str] = []
    read: list[Path] = []

    def each_readable(files: Sequence[Path], stage: str) -> Iterator[tuple[int, Features]]:
        for index, file in enumerate(files):
            progress(stage, index, len(files))
            try:
                features = extract_features(load_one_of_many(file, tracker, input_fps, hands=hands), contacts=False)
            except (InputError, OSError) as error:
                skipped.append(str(error) if isinstance(error, InputError) else f"{file}: {error.strerror}.")
            else:
                read.append(file)
                yield index, features

    labelled = []
    examples = dict[str, list[Features]]()
    for index, features in each_readable([example.file for example in example_files], "Reading examples"):
        file, name, _ = example_files[index]
        if found := repetitions(features):
            labelled.append(Labelled(str(file), name, performers[index], tuple(found)))
            examples.setdefault(name, []).extend(found)
        else:
            skipped.append(f"{file}: Nothing moves in it. Record the whole gesture, with the moving limbs in view.")
    read_before = len(read)
    if examples:
        library = with_sequences_spelt_out(library.with_examples(examples, progress=progress), list(examples))
    before = library
    if unlabelled_files:
        recordings = (features for _, features in each_readable(unlabelled_files, "Reading recordings"))
        library = discover(library, recordings, count=count, seed=seed, progress=progress)
    unlabelled = len(read) - read_before
    if library:
        for index, features in each_readable(counter_files, "Reading counter-examples"):
            try:
                library = _with_counter_examples_in(features, library)
            except InputError as error:
                skipped.append(f"{counter_files[index]}: {error}")
    if not examples and library is before:
        if not skipped:
            raise InputError(f"{paths[0]}: Nothing moves in it. Give recordings of movements.")
        folder = f"{paths[0]}: " if len(example_files) + len(unlabelled_files) + len(counter_files) > 1 else ""
        raise InputError(f"{folder}No file could be used. {skipped[0]}")
    validation = cross_validate(labelled, seed, progress) if validate or performer else None
    return Learned(library, tuple(labelled), unlabelled, tuple(skipped), validation)


def teach(library: Library | Path | str | None, name: str, recording: Motion | Features | Path | str) -> Library:
    """Adds the repetitions in one recording to the named gesture, which may be new. Pauses between them are cut out."""
    library = None if library is None else Library.load(library)
    features = recording if isinstance(recording, Features) else extract_features(as_motion(recording), contacts=False)
    return teach_all(library, name, [features])


def teach_all(library: Library | None, name: str, recordings: Iterable[Features]) -> Library:
    """As `teach`, for several recordings."""
    found = [repetition for recording in recordings for repetition in repetitions(recording)]
    if not found:
        raise InputError(f"Nothing moved, so {name!r} was not learned. Show it again, with the moving limbs in view.")
    return (library or Library()).with_examples({name: found})


def _with_counter_examples_in(features: Features, library: Library) -> Library:
    found = counter_examples_in(features, library)
    if not found:
        raise InputError("It has no movement that could be taken for a gesture, so it is not needed.")
    if name := next(filter(None, map(library.gesture_like, found)), None):
        raise InputError(
            f"It shows something as like {name!r} as that gesture's own examples are. "
            "Cut that part out, or teach the gesture so that it differs."
        )
    return library.with_counter_examples(found)


def _as_paths(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))


def _counter_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            check_readable(path)
            files.append(path)
        elif found := list(recordings_in(path)):
            files += found
        else:
            raise InputError(f"{path}: There is no motion file or video in it. Put the counter-examples there.")
    return files


def _split_by_label(paths: Sequence[Path], counter_files: Sequence[Path]) -> tuple[list[_Example], list[Path]]:
    """The examples, which lie in subfolders, and the unlabelled files. Counter-examples may lie among them."""
    excluded = {file.resolve() for file in counter_files}
    example_files = []
    unlabelled_files = []
    for path in dict.fromkeys(paths):
        if not path.is_dir():
            check_readable(path)
            unlabelled_files.append(path)
            continue
        for file in recordings_in(path):
            if file.resolve() in excluded:
                continue
            name, *within = file.relative_to(path).parts
            if within:
                example_files.append(_Example(file, check_name(name), "/".join(within)))
            else:
                unlabelled_files.append(file)
    if not example_files and not unlabelled_files:
        raise InputError(
            f"{paths[0] if paths else 'The input'}: There is no motion file or video in it. "
            "Put each gesture's examples in a subfolder named after it."
        )
    return example_files, unlabelled_files


def _performer_of(file: Path, within: str, pattern: str | None) -> str | None:
    """The performer's name, which the pattern picks out of the file's path within its gesture's folder."""
    if pattern is None:
        return None
    if pattern.count(_PERFORMER) != 1 or pattern.count("*") > 4:
        raise InputError(f"The pattern {pattern!r} needs {_PERFORMER} once, and up to four *, as in '{_PERFORMER}_*'.")
    before, after = (re.escape(side).replace(r"\*", ".*?") for side in pattern.split(_PERFORMER))
    if not (match := re.fullmatch(f"{before}(.+?){after}", within)):
        raise InputError(f"{file}: Its name does not fit {pattern!r}, so its performer is unknown. Rename it.")
    return match[1]
