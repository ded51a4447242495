"""Several videos of one take, triangulated with hindsight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.body_model import person_size
from kinemime.calibration.camera.floor import World, find_world
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import MAX_OFFSET
from kinemime.calibration.camera.view_matching import ViewMatch, match_views, triangulate_skeleton
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, frame_rate
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.source_names import is_file
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.multi_view.rig_cleaning import RigCleaner

MAX_VIEWS = 8
_PIECE = 6000  # frames that are cleaned at once, to bound the memory
_OVERLAP = 500  # and on each side of them


@dataclass(frozen=True, eq=False)
class Triangulated:
    time: Array
    positions: Array
    confidence: Array
    notes: list[str]


def rig_cameras(rig: Rig | None, sources: Sequence[object]) -> list[RigCamera] | None:
    """Each source's camera, or None if the performer must tell. It refuses what cannot work, before any tracking."""
    if rig is None:
        raise InputError(
            f"{sources[1]}: Several views of one take need their cameras' places. Add --cameras RIG.toml, which "
            "`kinemime calibrate camera` makes from a board or from these very views."
        )
    if len(sources) > min(len(rig.cameras), MAX_VIEWS):
        most = f"{rig.source} has {len(rig.cameras)}" if len(sources) <= MAX_VIEWS else f"the most is {MAX_VIEWS}"
        raise InputError(f"{sources[-1]}: That makes {len(sources)} cameras, and {most}. Give one view for each.")
    if twice := [source for index, source in enumerate(sources) if source in sources[:index] and is_file(source)]:
        raise InputError(f"{twice[0]}: It is given twice. Give each camera's own view.")
    given = rig.cameras_of(sources)
    if not np.ptp([camera.position for camera in given or rig.cameras], axis=0).any():
        raise InputError(
            f"{rig.source}: It has the cameras' lenses but not their places. Measure those with "
            f"`kinemime calibrate camera VIDEO... --cameras {rig.source} -o RIG.toml`."
        )
    if given is None and len(rig.cameras) > MAX_VIEWS:
        names = ", ".join(camera.name for camera in rig.cameras)
        raise InputError(f"{rig.source}: Which cameras these are is not known. Name each video after one of {names}.")
    return given


def match_rig(
    rig: Rig, sources: Sequence[object], given: list[RigCamera] | None, views: Sequence[View], most_offset: float
) -> tuple[dict[int, ViewMatch], World] | None:
    """The views that fit each other, by index, and the world that they share. None if no two do."""
    for first in range(len(views) - 1):
        sights = [view.sights() for view in views[first:]]
        found = match_views(rig, sources[first:], given and given[first:], sights, most_offset)
        matches = {first + index: match for index, match in enumerate(found) if match}
        if len(matches) > 1:
            skeleton = triangulate_skeleton(list(matches.values()), [sights[index - first] for index in matches])
            if not person_size(skeleton) > 0:
                continue
            if rig.has_floor:
                return matches, World(np.eye(3), np.zeros(3), 1.0, True)
            return matches, find_world([match.camera for match in matches.values()], skeleton)
    return None


def triangulate_take(
    rig: Rig,
    sources: Sequence[object],
    given: list[RigCamera] | None,
    times: Sequence[Array],
    views: Sequence[View],
    bones: Array | None,
) -> Triangulated:
    """A pose for each frame of the first view, and after its end for each of whichever runs longest."""
    if (found := match_rig(rig, sources, given, views, MAX_OFFSET)) is None:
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
    pieces = (_piece(cameras, shifted, time, first, bones) for first in range(0, len(time), _PIECE))
    positions, confidence, counted = map(np.concatenate, zip(*pieces, strict=True))

    notes = [*world.notes]
    for index, source in enumerate(sources):
        if (match := matches.get(index)) is None:
            notes.append(f"{source} does not fit the other views, and is left out.")
            continue
        if not given or match.camera.name != given[index].name:
            notes.append(f"{source} fits the camera {match.camera.name}, and is taken as that.")
        if abs(match.offset) > 0.01:
            when = "after" if match.offset > 0 else "before"
            notes.append(f"{source} starts {abs(match.offset):.2f} s {when} {sources[min(matches)]}.")
    if (alone := (counted[counted > 0] < 2).mean()) > 0.05:
        notes.append(f"Only one camera has the performer in {alone:.0%} of the frames; depth is rougher there.")
    return Triangulated(time, positions, confidence, notes)


def _piece(
    cameras: list[RigCamera], views: list[View], time: Array, first: int, bones: Array | None
) -> tuple[Array, Array, Array]:
    """Positions, confidence and how many cameras counted, for the frames from `first`."""
    start = max(first - _OVERLAP, 0)
    views = [view.at(time[start : first + _PIECE + _OVERLAP]) for view in views]
    present = np.any([view.seen.any(axis=1) for view in views], axis=0)
    confidence = np.zeros((len(present), len(JOINTS if views[0].hands.size else MANNEQUIN_JOINTS)))
    positions = np.full((*confidence.shape, 3), np.nan)
    counted = np.zeros(len(present))
    if present.any():
        cleaner = RigCleaner(True, cameras, True, bones)
        body = cleaner.clean([view.rows(present) for view in views])
        (positions[present], confidence[present]) = cleaner.in_world(body)
        counted[present] = body.used.sum(axis=1)
    kept = slice(first - start, first - start + _PIECE)
    return positions[kept], confidence[kept], counted[kept]
