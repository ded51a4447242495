"""What was measured on a robot, resampled as it comes at an even rate on the source's clock."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.dynamics.measured import Measured

_MIN_FPS = 30  # the robot moves between a slow camera's frames too
_RATE_SECONDS = 0.45  # of frames, from which the source's rate is estimated
_LONGEST_HOLD = 0.3  # seconds for which the last measurement stands, at the end


class JointResampler:
    """It keeps only the frames and measurements that rows to come depend on."""

    def __init__(self) -> None:
        self._frames: list[tuple[float, float]] = []
        self._measured: Array | None = None
        self._start = 0.0
        self._fps = 0.0
        self._rows_taken = 0

    def add_frame(self, time: float, offset: float) -> None:
        """`offset` is the clock of the measurements minus the source's, in seconds."""
        self._frames.append((time, offset))

    def add_measured(self, measured: Measured | RobotMotion) -> None:
        if len(measured.time):
            rows = np.column_stack([measured.time, measured.root_pos, measured.root_wxyz, measured.joint_pos])
            self._measured = rows if self._measured is None else np.concatenate([self._measured, rows])

    def skip_measured(self) -> None:
        """Forget all measurements but the newest."""
        if self._measured is not None:
            self._measured = self._measured[-1:]

    def take_rows(self, is_end: bool) -> Array | None:
        """The joint table's next rows, as far as both the frames and the measurements reach; None if there is none."""
        if self._measured is None or not self._frames:
            return None
        frame_time, offset = np.array(self._frames).T
        if not self._fps:
            if frame_time[-1] - frame_time[0] < _RATE_SECONDS and not is_end:
                return None
            self._start = frame_time[0]
            self._fps = max(frame_rate(frame_time), _MIN_FPS)
        row_count = int((frame_time[-1] - self._start) * self._fps + 0.1) + 1
        time = self._start + np.arange(self._rows_taken, row_count) / self._fps
        sample_at = time + np.interp(time, frame_time, offset)
        measured_at = self._measured[:, 0]
        is_known = np.logical_and.accumulate(sample_at <= measured_at[-1] + (_LONGEST_HOLD if is_end else 0.0))
        if not is_known.any():
            return None
        time = time[is_known]
        sample_at = sample_at[is_known]
        rows = resampled(measured_at, self._measured, sample_at.clip(measured_at[0], measured_at[-1]))
        rows[:, 0] = time
        rows[:, 4:8] = unit_rows(rows[:, 4:8])

        self._rows_taken += len(rows)
        del self._frames[: max(frame_time.searchsorted(time[-1]) - 1, 0)]
        self._measured = self._measured[max(measured_at.searchsorted(sample_at[-1]) - 1, 0) :]
        return rows
