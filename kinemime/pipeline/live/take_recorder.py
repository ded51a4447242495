"""Records a live run: the poses, their score and the measured joints, all on the source's clock."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kinemime.common.errors import InputError, KinemimeError
from kinemime.motion.body import Motion, Pose
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.writers.joint_table import GrowingJointTable
from kinemime.pipeline.formats.writers.pose_table import GrowingPoseTable
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.joint_resampler import JointResampler
from kinemime.pipeline.live.pose_sources import Source
from kinemime.primitives.score.score import Score
from kinemime.robots.dynamics.measured import Measured

POSES = ".pose.csv"
SCORE = ".score.json"
JOINTS = ".joints.csv"
ENDINGS = (POSES, SCORE, JOINTS)

_JOINTS_EVERY = 0.25  # seconds
_MOST_TRANSCRIBED = 9_000_000  # frames times joints, for the score to be made within 2 GB


class TakeRecorder:
    """The poses and the joints reach their files as they come. Only the score waits for the end."""

    def __init__(self, folder: Path, sources: Sequence[Source], control: ControlProcess | None) -> None:
        """Fails now, not in the performance, if the take could not be written."""
        outputs = [path.resolve() for path in _files(folder, "take")]
        for source in sources:
            if isinstance(source, str | Path) and Path(source).resolve() in outputs:
                raise InputError(f"{source}: Recording to {folder} would replace this source. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        self.notes: list[str] = []
        self._folder = folder
        self._control = control
        self._tables = ExitStack()
        self._poses: GrowingPoseTable | None = None
        self._joints: GrowingJointTable | None = None
        self._resampler = JointResampler()
        self._joints_due = -float("inf")
        self._frames = 0
        self._has_failed = False

    @property
    def paths(self) -> list[Path]:
        """The files that it has written."""
        return [path for path in map(self._path, ENDINGS) if path.exists()] if self._poses else []

    def add(self, pose: Pose, offset: float) -> None:
        """`offset` is our clock minus the source's, in seconds, at this pose."""
        with self._writing():
            self._poses = self._poses or self._begin(pose.joints)
            self._poses.add(pose)
            self._frames += 1
            if self._control:
                self._resampler.add_frame(pose.time, offset)
                if pose.time >= self._joints_due:
                    self._joints_due = pose.time + _JOINTS_EVERY
                    self._catch_up(self._control)

    def idle(self) -> None:
        """Call it while no poses are added, so that what is measured meanwhile does not pile up."""
        if self._control:
            with self._writing():
                self._catch_up(self._control)
            self._resampler.skip_measured()

    def finish(self, last_measured: RobotMotion | None, transcribe: Callable[[Motion], Score]) -> None:
        """`last_measured` is what the control process still held when it stopped."""
        if self._poses is None:
            self.notes.append("The run ended before its first frame, so nothing was recorded.")
            return
        if self._has_failed:
            self._tables.close()
            return
        with self._writing():
            with self._tables:
                if last_measured is not None:
                    self._resampler.add_measured(last_measured)
                self._write_joints(is_end=True)
            if self._frames * len(self._poses.joints) > _MOST_TRANSCRIBED:
                self.notes.append(
                    f"{self._path(POSES)} is too long to transcribe here. kinemime convert makes its score."
                )
            else:
                # The running cues' last revision, made with hindsight.
                self._poses.path = self._path(POSES)
                transcribe(self._poses.motion()).save(self._path(SCORE))

    def _begin(self, joints: tuple[str, ...]) -> GrowingPoseTable:
        if name := _set_earlier_take_aside(self._folder):
            self.notes.append(f"The take that was in {self._folder} is now named {name}.")
        table = self._tables.enter_context(GrowingPoseTable(self._folder / f"take{POSES}", joints))
        self._identity = table.path.stat()
        return table

    def _catch_up(self, control: ControlProcess) -> None:
        self._resampler.add_measured(Measured(control.take_measured()))
        self._write_joints(is_end=False)

    def _write_joints(self, is_end: bool) -> None:
        if self._control and (rows := self._resampler.take_rows(is_end)) is not None:
            if self._joints is None:
                table = GrowingJointTable(self._path(JOINTS), self._control.joint_names)
                self._joints = self._tables.enter_context(table)
            self._joints.append([rows])

    def _path(self, ending: str) -> Path:
        """A later run into the same folder may have renamed this take while it is still being recorded."""
        tables = sorted(self._folder.glob(f"take*{POSES}"), reverse=True)
        ours = (path.name for path in tables if os.path.samestat(path.lstat(), self._identity))
        return self._folder / (next(ours, "take").removesuffix(POSES) + ending)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._has_failed = True
            kept = "Nothing was recorded."
            if self._frames:
                poses = self._path(POSES)
                score = self._path(SCORE)
                kept = f"{self._frames} frames are kept. For their score, run: kinemime convert {poses} -o {score}"
            cause = f"{self._folder}: The recording could not be written: {error.strerror}."
            raise KinemimeError(" ".join([cause, "Free some space, or record elsewhere.", *self.notes, kept])) from None


def _files(folder: Path, name: str) -> list[Path]:
    return [folder / (name + ending) for ending in ENDINGS]


def _set_earlier_take_aside(folder: Path) -> str | None:
    """Its new name, if there was one."""
    if not (earlier := [path for path in _files(folder, "take") if os.path.lexists(path)]):
        return None
    name = next(
        name
        for name in (f"take-{number}" for number in itertools.count(1))
        if not any(map(os.path.lexists, _files(folder, name)))
    )
    for path in earlier:
        aside = folder / path.name.replace("take", name, 1)
        # Renaming would replace what another run put there just now; this fails instead.
        aside.touch(exist_ok=False)
        try:
            path.replace(aside)
        except OSError:
            aside.unlink()
            raise
    return name
