"""What `live --record` leaves: the poses seen, their score, and the joints measured, all on the source's clock."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion, Pose
from kinemime.motion.errors import InputError
from kinemime.motion.likeness import resampled, unit_rows
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.calibrations import Ranges

ENDINGS = (".pose.csv", ".score.json", ".joints.csv")

_FEWEST_FPS = 30  # of the joint table: the robot moves between a slow camera's frames too


class LiveTake:
    def __init__(self, folder: Path, source: int | str | Path) -> None:
        """Fails now, not after the performance, if the take could not be written."""
        self.paths = [folder / f"take{ending}" for ending in ENDINGS]
        if Path(str(source)).resolve() in [path.resolve() for path in self.paths]:
            raise InputError(f"{source}: Recording to {folder} would replace this source. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        self._poses: list[Pose] = []
        self._offsets: list[float] = []

    def add(self, pose: Pose, offset: float) -> None:
        """`offset` is the monotonic clock minus the source's, at this pose."""
        self._poses.append(pose)
        self._offsets.append(offset)

    def save(
        self, measured: RobotMotion | None, mirror: bool, tolerance_degrees: float, ranges: Ranges | None
    ) -> list[str]:
        """Returns notes for the user."""
        from kinemime.pipeline.formats.joint_table import write_joint_table
        from kinemime.pipeline.formats.pose_table import write_pose_table
        from kinemime.pipeline.transcription import transcribe

        if not self._poses:
            return ["The run ended before its first frame, so nothing was recorded."]
        notes = self._set_earlier_take_aside()
        motion = Motion.from_poses(self._poses)
        write_pose_table(motion, self.paths[0])
        if measured is not None and len(measured) > 1:
            write_joint_table(self._on_source_clock(measured, motion), self.paths[2])
        # The running cues' last revision, made with hindsight.
        transcribe(motion, mirror=mirror, ranges=ranges, tolerance_degrees=tolerance_degrees).save(self.paths[1])
        return notes

    def _set_earlier_take_aside(self) -> list[str]:
        if not (earlier := [path for path in self.paths if path.exists()]):
            return []
        folder = self.paths[0].parent
        name = next(
            name
            for name in (f"take-{number}" for number in itertools.count(1))
            if not any((folder / (name + ending)).exists() for ending in ENDINGS)
        )
        for path in earlier:
            path.rename(folder / path.name.replace("take", name, 1))
        return [f"The take that was in {folder} is now named {name}."]

    def _on_source_clock(self, measured: RobotMotion, motion: Motion) -> RobotMotion:
        fps = max(motion.fps, _FEWEST_FPS)
        time = motion.time[0] + np.arange(int(motion.duration * fps + 0.1) + 1) / fps
        at = (time + np.interp(time, motion.time, self._offsets)).clip(measured.time[0], measured.time[-1])
        joint_pos, joint_vel, root_pos, root_wxyz = (
            resampled(measured.time, values, at)
            for values in (measured.joint_pos, measured.joint_vel, measured.root_pos, measured.root_wxyz)
        )
        return replace(
            measured,
            time=time,
            joint_pos=joint_pos,
            joint_vel=joint_vel,
            root_pos=root_pos,
            root_wxyz=unit_rows(root_wxyz),
        )
