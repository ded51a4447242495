"""What a stream makes for the server to store: a gesture that was taught, and a take that was recorded."""

import tempfile
from dataclasses import replace
from pathlib import Path

from kinemime.motion.body import Motion, Pose
from kinemime.motion.errors import InputError
from kinemime.pipeline.formats.pose_table import write_pose_table
from kinemime.pipeline.live.teaching import Lesson
from kinemime.service.streams.commands import Teach


class Teaching:
    """The gesture is learned into a library of its own. The server merges that, since others may edit meanwhile."""

    def __init__(self, asked: Teach) -> None:
        self.asked, self._folder = asked, tempfile.TemporaryDirectory(prefix="kinemime-lesson-")
        self.lesson = Lesson(asked.name, Path(self._folder.name) / "lesson.kmlib", asked.repetitions)

    @property
    def facts(self) -> dict[str, object]:
        return {"name": self.asked.name, "shown": self.lesson.shown, "wanted": self.asked.repetitions}

    @property
    def is_over(self) -> bool:
        """Whether `learned` has the gesture, or the reason why there is none."""
        try:
            self.lesson.catch_up()
        except InputError:
            return True
        return self.lesson.is_learned

    def learned(self) -> bytes:
        """The library's file, from whatever was shown so far."""
        with self._folder:
            self.lesson.finish()
            return self.lesson.path.read_bytes()

    def drop(self) -> None:
        with self._folder:
            self.lesson.drop()


def pose_table(poses: list[Pose]) -> bytes:
    if len(poses) < 2 or not any(pose.seen for pose in poses):
        raise InputError("Nobody was seen, so nothing was recorded.")
    motion = Motion.from_poses(poses)
    seen = motion.confidence.max(axis=0) > 0
    motion = replace(
        motion,
        time=motion.time - motion.time[0],
        joints=tuple(joint for joint, kept in zip(motion.joints, seen, strict=True) if kept),
        positions=motion.positions[:, seen],
        confidence=motion.confidence[:, seen],
    )
    with tempfile.TemporaryDirectory(prefix="kinemime-take-") as folder:
        write_pose_table(motion, path := Path(folder) / "take.pose.csv")
        return path.read_bytes()
