"""The whole pipeline with no camera: a rendered performer dances, the real tracker tracks it, and Adonis follows."""

from dataclasses import dataclass
from pathlib import Path

from kinemime.common.outputs import output_file
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.convert.conversion import check_folder, convert
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.macarena import MACARENA
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.reports.comparison import compare_motions
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.robots.embodiment import body_motion

_SIZE = (640, 584)  # the performer's half of the video
_SHOT = Shot(azimuth_degrees=15, elevation_degrees=5, fov_degrees=33)


@dataclass(frozen=True)
class Demo:
    video: str  # the performer and the robot side by side
    outputs: list[str]
    frames: int
    cues: int
    arm_error_degrees: float | None  # the simulated robot against what the tracker saw
    tracking_error_degrees: float | None  # what the tracker saw against what was drawn


def macarena() -> Motion:
    """The dance, on a person of average proportions."""
    score = Score.load(MACARENA)
    return mannequin_motion(score.times(), play(score, score.times()).values)


def run_demo(folder: Path, *, driver: str | None = None, progress: Progress = no_progress) -> Demo:
    """Writes the demo's files in `folder`. Only the rendered video passes from the performer to the robot."""
    check_folder(folder)
    dance = macarena()
    video = folder / "performer" / "macarena.mp4"
    with output_file(video) as draft:
        render_performer(dance, draft, size=_SIZE, camera=_SHOT, progress=progress)
    take = Take(video, Settings(simulate=True, driver=driver), progress)
    done = convert(
        take, [folder / f"demo{ending}" for ending in (".mp4", ".report.html", ".score.json", ".joints.csv")]
    )
    return Demo(
        done.outputs[0],
        [*done.outputs, str(video)],
        done.frames,
        len(take.score.cues),
        compare_motions(take.performer, body_motion(take.robot, take.performed())).arm_error,
        compare_motions(dance, take.performer).arm_error,
    )
