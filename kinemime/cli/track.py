"""`kinemime track`: a video to a pose table."""

import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import CamerasOption, HandsOption, PerformerOption, PersonOption, TrackerOption
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.interrupts import deferred_interrupts


def track(
    videos: Annotated[
        list[Path], typer.Argument(metavar="VIDEO...", help="A video of one performer, or several views of one take.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The pose table to write: OUT.pose.csv.")],
    cameras: CamerasOption = None,
    performer: PerformerOption = None,
    tracker: TrackerOption = "onnx",
    threads: Annotated[
        int | None, typer.Option(min=1, max=64, help="Threads to use. Default: every core, up to four.")
    ] = None,
    hands: HandsOption = False,
    person: PersonOption = None,
    every_frame: Annotated[bool, typer.Option("--every-frame", help="Run the network on every frame.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Track the performer in a video, and write a pose table with a row for each frame."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.calibrations import load_calibrations
    from kinemime.pipeline.formats.writers.pose_table import write_pose_table
    from kinemime.pipeline.tracking.video import VideoTake
    from kinemime.pipeline.tracking.video_landmarks import VideoLandmarks

    _check_output(output, videos)
    calibration = load_calibrations(cameras, performer)
    video = videos[0]
    views = [
        VideoLandmarks(path, tracker, threads, hands, every_frame, person=None if index else person)
        for index, path in enumerate(videos)
    ]
    take = VideoTake(views, *calibration)
    interrupted = False
    try:
        with deferred_interrupts() as interrupts, progress_bars() as progress, interrupts.allowed():
            take.track(progress)
    except KeyboardInterrupt:
        interrupted = True
    try:
        motion = take.motion()
    except InputError:
        if interrupted:
            raise KinemimeError(f"Stopped before anyone was found in {video}. Nothing was written.") from None
        raise
    seconds = time.perf_counter() - take.started
    tracked = int(motion.confidence.any(axis=1).sum())
    with output_file(output, video, is_recording=True) as draft:
        write_pose_table(motion, draft)
    print_notes(motion.notes)
    facts = {"frames": len(motion), "tracked": tracked, "seconds": round(seconds, 3), "notes": motion.notes}
    print_result(as_json, facts, f"Tracked {tracked} of {len(motion)} frames in {seconds:.1f} s: {output}")
    if interrupted:
        raise KinemimeError(f"Stopped after {motion.time[-1]:.1f} s of {video}. {output} holds that much.")


def _check_output(output: Path, videos: list[Path]) -> None:
    """Refuses an output that cannot be written before the tracking starts."""
    if not output.name.lower().endswith(".pose.csv") or output.is_dir():
        raise InputError(f"{output} must be a file that ends in .pose.csv. For other formats, use `kinemime convert`.")
    if output.exists() and any(video.exists() and output.samefile(video) for video in videos):
        raise InputError(f"{output} is also an input. Choose another name.")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()
