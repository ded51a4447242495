"""Every output format. A new one is a module with a writer, and a line in `WRITERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from kinemime.motion.errors import InputError, MissingExtraError
from kinemime.pipeline.formats import unitree
from kinemime.pipeline.formats.bvh_writer import write_bvh
from kinemime.pipeline.formats.gmr import write_gmr
from kinemime.pipeline.formats.joint_table import write_joint_table
from kinemime.pipeline.formats.lerobot import check_replaceable, write_lerobot
from kinemime.pipeline.formats.npz import write_npz
from kinemime.pipeline.formats.pose_table import write_pose_table
from kinemime.pipeline.formats.ros_bag import write_ros_bag
from kinemime.pipeline.take import Take

REPORT = ".report.html"


@dataclass(frozen=True)
class Writer:
    write: Callable[[Take, Path], None]
    check: Callable[[Take, Path], None] = lambda take, path: None  # refuses before any long work
    needs: tuple[str, ...] = ()  # an extra's name, then its modules
    is_folder: bool = False


def _write_picture(take: Take, path: Path) -> None:
    from kinemime.pipeline.rendering.side_by_side import write_side_by_side

    performer = None if take.is_score else take.performer
    video = take.source if take.is_video else None
    motion, score, fps = take.performed(), take.score, take.settings.fps
    write_side_by_side(path, performer, take.robot, motion, score=score, video=video, fps=fps, progress=take.progress)


def _write_report(take: Take, path: Path) -> None:
    from kinemime.pipeline.reports.take_report import write_take_report

    write_take_report(take, path)


def _write_episode(take: Take, path: Path) -> None:
    fps = max(round(take.score.fps), 1)
    write_lerobot([(take.name, take.performed(fps))], take.robot.name, fps, path)


WRITERS = {
    ".pose.csv": Writer(lambda take, path: write_pose_table(take.performer_at(take.settings.fps), path)),
    ".bvh": Writer(lambda take, path: write_bvh(take.performer_at(take.settings.fps or take.performer.fps), path)),
    ".score.json": Writer(lambda take, path: take.score.save(path)),
    ".joints.csv": Writer(lambda take, path: write_joint_table(take.performed(), path)),
    ".npz": Writer(lambda take, path: write_npz(take.performed(), path)),
    ".unitree.csv": Writer(
        lambda take, path: unitree.write_unitree(take.performed(unitree.FPS), path),
        check=lambda take, path: unitree.check_g1(take.robot.joint_names, path),
    ),
    ".gmr.pkl": Writer(lambda take, path: write_gmr(take.performed(), take.robot, path)),
    ".mcap": Writer(
        lambda take, path: write_ros_bag(take.performed(), take.robot.link_names[0], path), needs=("ros", "rosbags")
    ),
    ".lerobot": Writer(
        _write_episode, lambda take, path: check_replaceable(path), ("lerobot", "pandas", "pyarrow"), is_folder=True
    ),
    ".mp4": Writer(_write_picture),
    ".gif": Writer(_write_picture),
    REPORT: Writer(_write_report),
}


def ending_of(path: Path) -> str:
    for ending, writer in WRITERS.items():
        if path.name.lower().endswith(ending):
            if not all(map(find_spec, writer.needs[1:])):
                raise MissingExtraError(f"Writing {path.name}", writer.needs[0])
            return ending
    raise InputError(f"{path}: The ending picks the format, and this is not one. Use {', '.join(WRITERS)}.")


def ending_named(name: str) -> str:
    """From `npz`, `.joints.csv` or `joints`."""
    wanted = "." + name.lower().lstrip(".")
    for ending in WRITERS:
        if wanted in (ending, ending.rpartition(".")[0]):
            return ending_of(Path(ending))
    raise InputError(f"There is no format {name!r}. Choose from: {', '.join(ending[1:] for ending in WRITERS)}.")
