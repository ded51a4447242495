"""A whole video file as a Motion."""

from pathlib import Path

from kinemime.motion.body import Motion
from kinemime.motion.errors import InputError
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.decoding import video_duration
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.video_source import read_frames


def track_video(path: str | Path, *, tracker: str = "onnx", threads: int = 1, progress: Progress = quietly) -> Motion:
    duration, poses = video_duration(Path(path)), []
    tracking = Tracker(tracker, threads)
    for frame in read_frames(path):
        poses.append(tracking.track(frame).pose)
        progress("Tracking", frame.time, duration)
    if not any(pose.seen for pose in poses):
        raise InputError(f"Nobody was found in {path}. The performer's head and shoulders must be in the picture.")
    return Motion.from_poses(poses)
