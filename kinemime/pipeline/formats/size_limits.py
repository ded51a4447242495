"""How long a recording may be, so that reading and transcribing it stay within 2 GB of memory."""

from pathlib import Path

from kinemime.pipeline.formats.file_errors import BadFileError

MAX_DURATION = 24 * 3600  # seconds
MAX_INPUT_FRAMES = 500_000
ARRAY_BYTES = 1.5e9  # for one stage's arrays; the rest of the 2 GB is for the libraries
_BYTES_A_JOINT = 32  # a position and a confidence
_TRANSCRIPTION_BYTES = 1800  # the most for a frame, beside the motion itself


def check_frame_count(frames: float, bytes_a_frame: float) -> None:
    """Call it before a stage that takes this much memory for each frame. `frames` may be only those seen so far."""
    most = min(MAX_INPUT_FRAMES, int(ARRAY_BYTES / max(bytes_a_frame, 1)))
    if frames > most:
        raise BadFileError(
            f"It has over {most:,} frames, which is the most that fit in memory for such a file. "
            "Cut it into shorter takes, or export it at a lower frame rate."
        )


def check_file_size(path: Path, copies: float) -> None:
    """For a file that is parsed whole, which takes `copies` times its size in memory."""
    most = ARRAY_BYTES / copies
    if path.stat().st_size > most:
        raise BadFileError(
            f"It is over {most / 1e6:.0f} MB, which is the most that fits in memory for such a file. "
            "Cut it into shorter takes, or export the animation alone."
        )


def motion_bytes(joints: int, held_bytes: int = 0) -> int:
    """What a frame of a motion with this many joints takes at its peak.

    That is either while it is transcribed, or while a reader still holds `held_bytes` a frame of its source.
    """
    return _BYTES_A_JOINT * joints + max(_TRANSCRIPTION_BYTES, held_bytes + _BYTES_A_JOINT * joints // 2)
