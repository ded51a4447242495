"""Offline triangulation of several videos of one take, which may start at different times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.body_model import person_size
from kinemime.calibration.camera.floor import World, find_world
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import MAX_OFFSET
from kinemime.calibration.camera.view_matching import ViewMatch, cameras_for_size, match_views, triangulate_skeleton
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, frame_rate
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.source_names import is_file
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.multi_view.rig_cleaning import RigCleaner

MAX_VIEWS = 8
_CHUNK = 6000  # frames that are cleaned at once, to bound the memory
_OVERLAP = 500  # frames on each side of a chunk


@dataclass(frozen=True, eq=False)
class Triangulated:
    time: Array  # (frames,) seconds on the first view's clock
    positions: Array  # (frames, joints, 3) metres in the rig's world frame
    confidence: Array  # (frames, joints)
    notes: list[str]


def rig_cameras(rig: Rig | None, sources: Sequence[object]) -> list[RigCamera] | None:
    """Each source's camera, or None if they must be matched by the movement. Raises if the rig cannot work."""
    if rig is None:
        raise InputError(
            f"{sources[1]}: Several views of one take need their cameras' places. Add `cameras=` with the file "
            "that `kinemime calibrate camera` makes from a board or from these very views."
        )
    if len(sources) > min(len(rig.cameras), MAX_VIEWS):
        limit = f"{rig.source} has {len(rig.cameras)}" if len(sources) <= MAX_VIEWS else f"the most is {MAX_VIEWS}"
        raise InputError(f"{sources[-1]}: That makes {len(sources)} cameras, and {limit}. Give one view for each.")
    if twice := [source for index, source in enumerate(sources) if source in sources[:index] and is_file(source)]:
        raise InputError(f"{twice[0]}: It is given twice. Give each camera's own view.")
    named_cameras = rig.cameras_of(sources)
    if not np.ptp([camera.position for camera in named_cameras or rig.cameras], axis=0).any():
        raise InputError(
            f"{rig.source}: It has the cameras' lenses but not their places. Measure those with "
            f'`kinemime calibrate camera` on these videos, and `cameras="{rig.source}"`.'
        )
    if named_cameras is None and len(rig.cameras) > MAX_VIEWS:
        names = ", ".join(camera.name for camera in rig.cameras)
        raise InputError(f"{rig.source}: Which cameras these are is not known. Name each video after one of {names}.")
    return named_cameras


def match_rig(
    rig: Rig, sources: Sequence[object], named_cameras: list[RigCamera] | None, views: Sequence[View], max_offset: float
) -> tuple[dict[int, ViewMatch], World] | None:
    """The views that match each other, by index, and their world frame; None if no two do. Offsets are in seconds."""
    for first in range(len(views) - 1):
        keypoints = [view.keypoints() for view in views[first:]]
        found = match_views(
            rig, sources[first:], named_cameras[first:] if named_cameras else None, keypoints, max_offset
        )
        matches = {first + index: match for index, match in enumerate(found) if match}
        if len(matches) > 1:
            skeleton = triangulate_skeleton(list(matches.values()), [keypoints[index - first] for index in matches])
            if not person_size(skeleton) > 0:
                continue
            if rig.has_floor:
                return matches, World(np.eye(3), np.zeros(3), 1.0, True)
            return matches, find_world([match.camera for match in matches.values()], skeleton)
    return None


def triangulate_take(
    rig: Rig,
    sources: Sequence[object],
    named_cameras: list[RigCamera] | None,
    times: Sequence[Array],
    views: Sequence[View],
    bones: Array | None,
) -> Triangulated:
    """A pose for each frame of the first view, and after its end for each of whichever runs longest."""
    found = match_rig(rig, sources, named_cameras, views, MAX_OFFSET)
    found, notes = _with_moved_cameras_placed(rig, sources, named_cameras, views, bones, found)
    if found is None:
        raise InputError(
            f"{', '.join(map(str, sources))}: The views do not fit {rig.source}. They must show the same person at "
            "the same time, from cameras that have not moved since. Calibrate again, or track one view by itself."
        )
    matches, world = found
    time = times[min(matches)]
    last = max((times[index] + match.offset for index, match in matches.items()), key=lambda clock: clock[-1])
    time = np.append(time, last[last > time[-1] + 0.75 / frame_rate(time)])
    cameras = world.cameras([m.camera for m in matches.values()])
    shifted = [views[i].shifted(m.offset) for i, m in matches.items()]
    chunks = (_clean_chunk(cameras, shifted, time, first, bones) for first in range(0, len(time), _CHUNK))
    positions, confidence, camera_counts = map(np.concatenate, zip(*chunks, strict=True))

    notes += world.notes
    for index, source in enumerate(sources):
        if (match := matches.get(index)) is None:
            notes.append(f"{source} does not fit the other views, and is left out.")
            continue
        if not named_cameras or match.camera.name != named_cameras[index].name:
            notes.append(f"{source} fits the camera {match.camera.name}, and is taken as that.")
        if abs(match.offset) > 0.01:
            when = "after" if match.offset > 0 else "before"
            notes.append(f"{source} starts {abs(match.offset):.2f} s {when} {sources[min(matches)]}.")
    single_view_fraction = (camera_counts[camera_counts > 0] < 2).mean()
    if single_view_fraction > 0.05:
        notes.append(
            f"Only one camera has the performer in {single_view_fraction:.0%} of the frames; depth is rougher there."
        )
    return Triangulated(time, positions, confidence, notes)


def _with_moved_cameras_placed(
    rig: Rig,
    sources: Sequence[object],
    named_cameras: list[RigCamera] | None,
    views: Sequence[View],
    bones: Array | None,
    found: tuple[dict[int, ViewMatch], World] | None,
) -> tuple[tuple[dict[int, ViewMatch], World] | None, list[str]]:
    """What `match_rig` found, or the cameras as the performer shows them to stand, with a note."""
    from kinemime.pipeline.tracking.multi_view.moved_cameras import placed_anew

    if found:
        cameras = {index: match.camera for index, match in found[0].items()}
    elif named_cameras:
        cameras = {
            index: cameras_for_size(rig, sources[index], [camera], views[index].size)[0]
            for index, camera in enumerate(named_cameras)
        }
    else:
        return None, []
    keypoints = [views[index].keypoints() for index in cameras]
    placement = placed_anew(list(cameras.values()), keypoints, MAX_OFFSET, bones, fits=found is not None)
    if placement is None:
        return found, []
    return (dict(zip(cameras, placement.matches, strict=True)), placement.world), [placement.note(rig.source)]


def _clean_chunk(
    cameras: list[RigCamera], views: list[View], time: Array, first: int, bones: Array | None
) -> tuple[Array, Array, Array]:
    """Positions, confidence and the number of cameras used, for the chunk that starts at frame `first`."""
    start = max(first - _OVERLAP, 0)
    views = [view.at(time[start : first + _CHUNK + _OVERLAP]) for view in views]
    present = np.any([view.seen.any(axis=1) for view in views], axis=0)
    confidence = np.zeros((len(present), len(JOINTS if views[0].hands.size else MANNEQUIN_JOINTS)))
    positions = np.full((*confidence.shape, 3), np.nan)
    camera_counts = np.zeros(len(present))
    if present.any():
        cleaner = RigCleaner(True, cameras, True, bones)
        body = cleaner.clean([view.rows(present) for view in views])
        positions[present], confidence[present] = cleaner.in_world(body)
        camera_counts[present] = body.used.sum(axis=1)
    kept = slice(first - start, first - start + _CHUNK)
    return positions[kept], confidence[kept], camera_counts[kept]
