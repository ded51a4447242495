"""The table of output formats. A new format is a module in `formats/writers/` and a line in `WRITERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from kinemime.common.errors import InputError, MissingExtraError
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.mujoco_layout import mjcf_bodies
from kinemime.pipeline.formats.robot_layouts import MJLAB_FPS, UNITREE_FPS
from kinemime.pipeline.formats.writers import unitree_csv as unitree
from kinemime.pipeline.formats.writers.bvh_writer import write_bvh
from kinemime.pipeline.formats.writers.dataset_folder import check_replaceable
from kinemime.pipeline.formats.writers.gmr import write_gmr
from kinemime.pipeline.formats.writers.joint_table import write_joint_table
from kinemime.pipeline.formats.writers.lerobot import write_lerobot
from kinemime.pipeline.formats.writers.mjlab import write_mjlab
from kinemime.pipeline.formats.writers.npz_writer import write_npz
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.formats.writers.ros_bag import write_ros_bag

REPORT = ".report.html"


@dataclass(frozen=True)
class Writer:
    holds: Literal["performer", "score", "robot"]  # decides which settings act on it
    write: Callable[[Take, Path], object]  # is given a temporary path, unless `is_folder`
    check: Callable[[Take, Path], None] = lambda take, path: None  # refuses before any long work
    extra: str = ""  # the optional dependencies that it needs, by their name in pyproject.toml
    modules: tuple[str, ...] = ()  # those that the extra installs
    is_folder: bool = False
    fixed_fps: float | None = None
    default_fps: float | None = None  # in place of the input's rate

    def fps(self, take: Take) -> float | None:
        """The rate at which it is written, or None for the input's."""
        return self.fixed_fps or take.settings.fps or self.default_fps


def _write_video(take: Take, path: Path) -> None:
    from kinemime.pipeline.rendering.side_by_side import write_side_by_side

    performer = None if take.is_score else take.performer_as_scored
    video = take.source if take.is_video else None
    motion = take.performed()
    write_side_by_side(
        path,
        performer,
        take.robot,
        motion,
        score=take.score,
        video=video,
        video_start=take.score_offset,
        fps=take.settings.fps,
        progress=take.progress,
    )


def _write_report(take: Take, path: Path) -> None:
    from kinemime.pipeline.convert.take_report import write_take_report

    write_take_report(take, path)


def _write_episode(take: Take, path: Path) -> None:
    fps = max(round(take.score.fps), 1)
    clips = take.clips if take.settings.split else [take]
    episodes = [(clip.move.name if clip.move else clip.name, clip.performed(fps)) for clip in clips]
    write_lerobot(episodes, take.robot.name, fps, path)


def _write_bvh(take: Take, path: Path) -> None:
    write_bvh(take.performer_at(take.settings.fps or take.performer.fps), path)


def _write_mjlab(take: Take, path: Path) -> None:
    fps = take.settings.fps or MJLAB_FPS
    take.notes += write_mjlab(take.performed(fps), take.robot, fps, path, bodies=mjcf_bodies(take.robot))


def _write_bag(take: Take, path: Path) -> None:
    write_ros_bag(take.performed(), take.robot, path)


WRITERS = {
    ".pose.csv": Writer("performer", lambda take, path: write_pose_table(take.performer_at(take.settings.fps), path)),
    ".bvh": Writer("performer", _write_bvh),
    ".score.json": Writer("score", lambda take, path: path.write_text(take.score.to_text(), "utf-8")),
    ".joints.csv": Writer("robot", lambda take, path: write_joint_table(take.performed(), path)),
    ".npz": Writer("robot", lambda take, path: write_npz(take.performed(), take.robot, path)),
    ".unitree.csv": Writer(
        "robot",
        lambda take, path: unitree.write_unitree(take.performed(UNITREE_FPS), path),
        check=lambda take, path: unitree.check_g1(take.robot.joint_names, path),
        fixed_fps=UNITREE_FPS,
    ),
    ".mjlab.npz": Writer("robot", _write_mjlab, default_fps=MJLAB_FPS),
    ".gmr.pkl": Writer("robot", lambda take, path: write_gmr(take.performed(), take.robot, path)),
    ".mcap": Writer("robot", _write_bag, extra="ros", modules=("rosbags",)),
    ".lerobot": Writer(
        "robot",
        _write_episode,
        check=lambda take, path: check_replaceable(path),
        extra="lerobot",
        modules=("pandas", "pyarrow"),
        is_folder=True,
    ),
    ".mp4": Writer("robot", _write_video),
    ".gif": Writer("robot", _write_video),
    REPORT: Writer("robot", _write_report),
}


def ending_of(path: Path) -> str:
    """The key in `WRITERS` for this file. Refuses an unknown ending, and one whose extra is not installed."""
    for ending in sorted(WRITERS, key=len, reverse=True):  # a .mjlab.npz ends in .npz too
        if path.name.lower().endswith(ending):
            writer = WRITERS[ending]
            if not all(map(find_spec, writer.modules)):
                raise MissingExtraError(f"Writing {path.name}", writer.extra)
            return ending
    raise InputError(f"{path}: The ending picks the format, and this is not one. Use {', '.join(WRITERS)}.")


def ending_named(name: str) -> str:
    """The key in `WRITERS` for a name such as `npz`, `.joints.csv` or `joints`."""
    wanted = "." + name.lower().lstrip(".")
    for ending in WRITERS:
        if wanted in (ending, ending.rpartition(".")[0]):
            return ending_of(Path(ending))
    raise InputError(f"There is no format {name!r}. Choose from: {', '.join(ending[1:] for ending in WRITERS)}.")
