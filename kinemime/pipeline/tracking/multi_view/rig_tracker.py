"""Live tracking with several cameras: one clean pose for each set of frames, from the past only."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.camera.floor import World
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import clock_offset
from kinemime.calibration.camera.view_matching import ViewMatch, cameras_for_size
from kinemime.motion.body import Pose
from kinemime.pipeline.tracking.cleaning.camera_view import View, ViewBuilder
from kinemime.pipeline.tracking.cleaning.cleaner import Body, Cleaner, warm_up_cleaning
from kinemime.pipeline.tracking.cleaning.live_travel import LiveTravel
from kinemime.pipeline.tracking.cleaning.priors import Priors, bones_of
from kinemime.pipeline.tracking.live_people import LivePeople, PeopleInView
from kinemime.pipeline.tracking.multi_view.rig_cleaning import SKELETON_JOINTS, RigCleaner
from kinemime.pipeline.tracking.multi_view.rig_monitor import RigMonitor
from kinemime.pipeline.tracking.multi_view.rig_offline import match_rig, rig_cameras
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import COLUMNS, COUNT, Landmarks
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.tracker import TrackedPose, tracked_pose
from kinemime.pipeline.video_source import Frame

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer

_HISTORY = 4.0  # seconds of each view that are kept, to match the views by
_MAX_DELAY = 0.4  # seconds by which one camera's images may come later than another's
_MIN_FRAMES_TO_MATCH = 4
_FIRST_MATCH_INTERVAL = 0.2  # seconds between matchings of the views, which doubles each time
_MATCH_INTERVAL = 2.0  # up to this
_MAX_DISAGREEMENT = 1.3  # seconds for which a view may disagree, and for which its person is then excluded
_STALE = 0.12  # seconds for which a view's last frame stands in for the next


class RigTracker:
    """Tracks one performer through the frames of several calibrated cameras.

    Poses are in metres with z up. They travel from the origin, and face +x when the performer faces the first camera.
    `sources` name the views, as `track_video`'s files do. Until two views match, one camera is used, with no travel.
    `person` chooses among those whom the first camera sees.
    """

    def __init__(
        self,
        cameras: Rig | None,
        sources: Sequence[object],
        name: str = "onnx",
        *,
        hands: bool = False,
        person: int | None = None,
        performer: "Performer | None" = None,
    ) -> None:
        self._named_cameras = rig_cameras(cameras, sources)
        assert cameras
        self._rig = cameras
        self._sources = sources
        self._bones = bones_of(performer)
        self._backends = [LandmarkBackend(name, 1, hands) for _ in sources]
        self._people = LivePeople(self._backends[0], person)
        self._in_view: PeopleInView | None = None
        self._threads = ThreadPoolExecutor(len(sources))
        self.joints = self._backends[0].joints
        self._view_builders: dict[int, tuple[int, ViewBuilder]] = {}
        self._views: dict[int, View] = {}
        self._regions: dict[int, Region | None] = {}
        self._last_used: dict[int, float] = {}
        self._matches: dict[int, ViewMatch] = {}
        self._world_cameras: dict[int, RigCamera] = {}
        self._cleaner: RigCleaner | None = None
        self._single_view_cleaner: tuple[int, Cleaner] | None = None
        self._tracks: set[tuple[int, int]] = set()  # (view, performer number) of each track of this performer
        self._performer = -1
        self._travel = LiveTravel(is_triangulated=True)
        self._monitor = RigMonitor(self._bones, _MAX_DELAY)
        self._placement_notes: list[str] = []
        self._is_level = False
        self._now = -math.inf
        self._fused_time = -math.inf
        self._next_matching = -math.inf
        self._match_interval = _FIRST_MATCH_INTERVAL
        self._single_view_frames = 0
        self._frames_seen = 0

    @property
    def notes(self) -> list[str]:
        if self._frames_seen and not self._matches:
            return [f"The views never fitted {self._rig.source}, so one camera did the work. Calibrate them again."]
        share = self._single_view_frames / max(self._frames_seen, 1)
        alone = [f"Only one camera had the performer in {share:.0%} of the frames."] if share > 0.1 else []
        return self._people.notes + self._placement_notes + alone

    def warm_up(self) -> None:
        """Loads the networks and kernels now, so that the first frame is not slow."""
        for backend in self._backends:
            warm_up_cleaning(backend.warm_up())
        view = ViewBuilder(False).observe([Landmarks(0.0, (64, 64), np.full((COUNT, COLUMNS), 32.0))])
        RigCleaner(False, self._rig.cameras[:2], True, None).clean([view, view])

    def track(self, frames: Sequence[Frame | None]) -> TrackedPose:
        """Takes each camera's new frame, or None if it has none, with their times on one clock."""
        given = {index: frame for index, frame in enumerate(frames) if frame}
        self._now = max(*(frame.time for frame in given.values()), self._now + 1e-3)
        detections = self._threads.map(lambda index: self._backends[index].find(given[index]), given)
        for index, detection in zip(given, list(detections), strict=True):
            if index == 0:
                self._in_view = self._people.update(given[0], detection)
            if detection and detection.confirmed:
                self._observe(index, detection)
        if self._now >= self._next_matching:
            self._match()
        self._place_moved_cameras()
        fresh = [index for index in sorted(self._views) if self._views[index].time[-1] > self._now - _STALE]
        matched = [index for index in fresh if index in self._matches]
        if self._people.chosen and 0 not in fresh and not self._tracks & {self._track_of(index) for index in matched}:
            fresh = []  # another camera alone cannot tell who was chosen
        body = None
        used = 0
        if fresh:
            self._update_identity(matched or fresh[:1])
            body, used = self._fuse(matched) if matched else (self._travel.hold(self._one_camera(fresh[0])), 1)
        if body is None:
            return TrackedPose(
                Pose.nobody(self._now, self.joints), np.full((len(self.joints), 2), np.nan), None, self._in_view
            )
        self._frames_seen += 1
        self._single_view_frames += used < 2
        return replace(tracked_pose(body, self._now, self.joints, self._performer), people=self._in_view)

    def _observe(self, index: int, detection: Landmarks) -> None:
        if index not in self._view_builders or self._view_builders[index][0] != detection.performer:
            self._view_builders[index] = detection.performer, ViewBuilder(bidirectional=False)
            self._views.pop(index, None)
        view = self._view_builders[index][1].observe([detection])
        self._monitor.add(index, view)
        if index in self._views:
            past = self._views[index]
            view = View.joined([past.rows(slice(past.time.searchsorted(detection.time - _HISTORY), None)), view])
        self._views[index] = view
        self._regions[index] = detection.region

    def _track_of(self, index: int) -> tuple[int, int]:
        return index, self._view_builders[index][0]

    def _update_identity(self, views: list[int]) -> None:
        """It is the same performer for as long as any camera's track of them goes on."""
        tracks = {self._track_of(index) for index in views}
        if not tracks & self._tracks:
            self._performer += 1
            self._travel.restart()
            self._tracks = set()
            self._cleaner = None
            self._single_view_cleaner = None
        if len(views) == 1:
            self._tracks |= tracks
        elif not self._tracks:
            self._tracks = {min(tracks)}

    def _match(self) -> None:
        """Finds which camera is which, and then keeps their delays up to date."""
        ready = {
            index: view
            for index, view in sorted(self._views.items())
            if len(view.time) >= _MIN_FRAMES_TO_MATCH and view.time[-1] > self._now - _STALE
        }
        if len(ready) < max(2, len(self._matches)):
            return
        self._next_matching = self._now + self._match_interval
        self._match_interval = min(2 * self._match_interval, _MATCH_INTERVAL)
        max_offset = min(_MAX_DELAY, 0.2 * min(np.ptp(view.time) for view in ready.values()))
        if set(ready) == set(self._matches):
            self._update_delays(max_offset)
        else:
            order = list(ready)
            given = [self._named_cameras[index] for index in order] if self._named_cameras else None
            found = match_rig(
                self._rig, [self._sources[index] for index in order], given, list(ready.values()), max_offset
            )
            if found and len(found[0]) > len(self._matches):
                matches, world = found
                self._use({order[row]: match for row, match in matches.items()}, world)
        # A camera that goes on disagreeing with the first may be following a bystander.
        for index, view in list(ready.items())[1:]:
            agreed = max(self._last_used.get(index, -math.inf), view.time[0])
            if agreed < self._now - _MAX_DISAGREEMENT and (region := self._regions[index]):
                self._backends[index].exclude_regions([(self._now + _MAX_DISAGREEMENT, region)])
                self._next_matching = self._now + _FIRST_MATCH_INTERVAL
                self._match_interval = _FIRST_MATCH_INTERVAL

    def _use(self, matches: dict[int, ViewMatch], world: World) -> None:
        self._matches = matches
        cameras = world.cameras([match.camera for match in matches.values()])
        self._world_cameras = dict(zip(matches, cameras, strict=True))
        self._is_level = world.is_level
        self._cleaner = None
        self._travel.restart()
        self._last_used = dict.fromkeys(matches, self._now)

    def _place_moved_cameras(self) -> None:
        cameras = {index: match.camera for index, match in self._matches.items()}
        if not cameras and (named := self._named_cameras):
            cameras = {
                index: cameras_for_size(self._rig, self._sources[index], [named[index]], view.size)[0]
                for index, view in sorted(self._views.items())
            }
        agreed = min(self._last_used.values(), default=-math.inf)
        if found := self._monitor.poll(self._now, cameras, agreed if agreed < self._now - _MAX_DISAGREEMENT else None):
            views, placement = found
            self._use(dict(zip(views, placement.matches, strict=True)), placement.world)
            self._placement_notes = self._placement_notes or [placement.note(self._rig.source)]

    def _update_delays(self, max_offset: float) -> None:
        (_, first, reference), *others = (
            (index, match, self._views[index].shifted(match.offset).keypoints())
            for index, match in self._matches.items()
        )
        for index, match, keypoints in others:
            offset = match.offset + clock_offset((first.camera, match.camera), reference, keypoints, max_offset)
            self._matches[index] = replace(match, offset=min(max(offset, -_MAX_DELAY), _MAX_DELAY))

    def _fuse(self, fresh: list[int]) -> tuple[Body | None, int]:
        """The body at the newest time that the slowest camera has reached, and the number of cameras used."""
        self._cleaner = self._cleaner or RigCleaner(
            False, list(self._world_cameras.values()), self._is_level, self._bones
        )
        self._fused_time = max(self._now + min(self._matches[index].offset for index in fresh), self._fused_time + 1e-3)
        time = np.array([self._fused_time])
        views = [self._views[index].shifted(match.offset).at(time, _STALE) for index, match in self._matches.items()]
        if not any(view.seen.any() for view in views):
            return None, 0
        rig_body = self._cleaner.clean(views)
        used = [index for index, is_used in zip(self._matches, rig_body.used[0], strict=True) if is_used]
        self._tracks |= {self._track_of(index) for index in used}
        self._last_used |= dict.fromkeys(used, self._now)
        if used and not rig_body.used[0, 0]:  # the image that is shown is still the first camera's
            rig_body.body.image_points[:] = np.nan
            pixels = self._world_cameras[min(self._world_cameras)].project(rig_body.points[0]) / views[0].sizes[0]
            rig_body.body.image_points[0, SKELETON_JOINTS] = pixels
        return self._travel.follow_rig(rig_body.body, self._cleaner.tilt), len(used)

    def _one_camera(self, index: int) -> Body:
        view = self._views[index]
        if self._single_view_cleaner is None or self._single_view_cleaner[0] != index:
            priors = Priors(bones=self._bones)
            if self._named_cameras:
                orientations = cameras_for_size(
                    self._rig, self._sources[index], [self._named_cameras[index]], view.size
                )
                priors = replace(priors, lens=orientations[0].lens)
            self._single_view_cleaner = index, Cleaner(bidirectional=False, priors=priors)
        return self._single_view_cleaner[1].clean_view(view.rows(slice(-1, None)))
