"""`kinemime recognize`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import (
    HandsOption,
    InputFpsOption,
    LibraryOption,
    PageOption,
    ReportOption,
    TrackerOption,
    page_path,
)
from kinemime.common.errors import InputError

if TYPE_CHECKING:
    from kinemime.primitives.recognition.offline_recognizer import Recognition, Segment

_LONG_FILE_BYTES = 20_000_000  # a larger file takes long enough to show progress bars


def recognize(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Motion files, videos, or folders of them.")],
    library: LibraryOption = None,
    closed_set: Annotated[bool, typer.Option("--closed-set", help="Always pick a name from the library.")] = False,
    tracker: TrackerOption = "onnx",
    hands: HandsOption = False,
    input_fps: InputFpsOption = None,
    report: ReportOption = False,
    output: PageOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what each input shows, and when. Without a library, activities get generated names."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.formats.file_errors import NoMotionError
    from kinemime.pipeline.formats.readers.reader_table import (
        DEFAULT_TRACKER,
        check_reading_options,
        load_one_of_many,
        recordings_in,
    )
    from kinemime.pipeline.learn import recognize as recognizing
    from kinemime.pipeline.video_source import VIDEO_ENDINGS
    from kinemime.primitives.learned.library import Library

    gestures = Library.load(library) if library else None
    recognizing.check_choices(gestures, closed_set)
    files = [file for path in inputs for file in (recordings_in(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"{inputs[0]}: There is no motion file or video in this folder.")
    given = {"tracker": tracker != DEFAULT_TRACKER, "hands": hands, "input_fps": input_fps is not None}
    check_reading_options(files, filter(given.get, given))
    failed = False
    skipped = 0
    page = None
    if report or output:
        from kinemime.pipeline.convert.take import take_name
        from kinemime.pipeline.reports.recognition_page import RecognitionPage

        output = page_path(output or Path(f"{take_name(inputs[0].resolve())}.recognized.html"), files)
        page = RecognitionPage()
    for file in files:
        try:
            if file.suffix.lower() in VIDEO_ENDINGS or (file.is_file() and file.stat().st_size > _LONG_FILE_BYTES):
                with progress_bars() as progress:
                    motion = load_one_of_many(file, tracker, input_fps, progress, hands=hands)
                    recognition = recognizing.recognize(motion, gestures, closed_set=closed_set, progress=progress)
            else:
                motion = load_one_of_many(file, tracker, input_fps)
                recognition = recognizing.recognize(motion, gestures, closed_set=closed_set)
        except InputError as error:
            if isinstance(error, NoMotionError) and file not in inputs:
                print_notes([f"Skipped {error}"])
                skipped += 1
                continue
            print_notes([f"kinemime: {error}"])
            failed = True
            if as_json and len(files) > 1:
                facts = {"input": str(file), "label": None, "confidence": 0.0, "segments": (), "error": str(error)}
                print_result(as_json, facts, "")
        else:
            print_result(as_json, _facts(file, recognition), _sentences(file, recognition, gestures is not None))
            if page:
                page.add(str(file), motion, recognition)
    if page and output:
        with output_file(output) as draft:
            page.save(draft)
        print_notes([f"Wrote {output}."])
    if failed or skipped == len(files):
        raise typer.Exit(2)


def _segment_facts(segment: "Segment") -> dict[str, Any]:
    return {
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "label": segment.label,
        "confidence": None if segment.confidence is None else round(segment.confidence, 3),
        **({"steps": list(map(_segment_facts, segment.steps))} if segment.steps else {}),
    }


def _facts(file: Path, recognition: "Recognition") -> dict[str, Any]:
    segments = list(map(_segment_facts, recognition.segments))
    head = {"input": str(file), "label": recognition.label, "confidence": round(recognition.confidence, 3)}
    return {**head, "nearest": recognition.nearest, "segments": segments}


def _sentences(file: Path, recognition: "Recognition", has_library: bool) -> str:
    if recognition.label:
        verdict = f"{recognition.label} ({recognition.confidence:.0%})"
    elif has_library:
        verdict = "nothing known" + (
            f" (nearest: {recognition.nearest}, {recognition.confidence:.0%})" if recognition.confidence >= 0.01 else ""
        )
    else:
        verdict = f"{len(recognition.segments)} segments" if len(recognition.segments) != 1 else "one segment"
    lines = [f"{file}: {verdict}"]
    for segment in recognition.segments:
        if len(recognition.segments) > 1 or segment.steps or not has_library:
            lines += [_line(segment), *(_line(step, indent="  ") for step in segment.steps)]
    return "\n".join(lines)


def _line(segment: "Segment", indent: str = "") -> str:
    return f"{segment.start:9.2f} to {segment.end:7.2f} s  {indent}{segment.label or 'unknown'}"
