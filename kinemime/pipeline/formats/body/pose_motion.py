"""Places points that already have our joints' names, as a pose table's do, in the world."""

from dataclasses import replace

import numpy as np

from kinemime.motion.body import Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.pipeline.formats.body.vertical import axes_around
from kinemime.pipeline.formats.body.world_frame import NoLimbError, infer_world_frame, place_on_floor
from kinemime.pipeline.formats.read_options import AXES, ReadOptions


def pose_motion(motion: Motion, options: ReadOptions) -> Motion:
    """The motion in metres with z up, which are expected of it but not trusted. Changes its arrays."""
    positions = motion.positions
    try:
        frame = infer_world_frame(
            motion.time,
            lambda frames: dict(zip(motion.joints, positions[frames].swapaxes(0, 1), strict=True)),
            options,
            "z",
            1.0,
        )
    except NoLimbError:  # any subset of the joints may be given
        positions[:] = positions @ axes_around(np.array(AXES[options.up or "z"], float)).T * (options.unit or 1.0)
        return repair_recording(motion)
    if np.array_equal(frame.to_world, np.eye(3)):
        return place_on_floor(motion, frame, options, expects_floor=True)
    positions[:] = positions @ frame.to_world
    return place_on_floor(replace(motion, notes=(*motion.notes, f"Read it {frame}.")), frame, options)
