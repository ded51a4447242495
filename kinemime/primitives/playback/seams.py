"""Where two segments of a score meet: the later one is placed where the earlier has got to, and the two are blended."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, FOOT_CONTACTS, PARTS, ROOT, SLICES
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.cue import channels_of
from kinemime.primitives.playback import footing
from kinemime.primitives.playback.junction import Junction, smoothstep
from kinemime.primitives.playback.segments import LOWER_BODY, Placement, Segment

REACH_SECONDS = 0.8  # a seam changes nothing further from it than this
_RATE = 100  # samples a second
_SHORTEST_BLEND = 0.3  # seconds
_LONGEST_OVERLAP = 0.8  # seconds of a blend that are taken from the two segments; the rest needs a pause
_HURRIED = 0.75  # a blend takes this share of its time before a pause is put in, since that breaks a dance's beat
_CONTACTS = np.array(["contacts" in name for name in CHANNELS])
_LIMBS = [SLICES[part] for part in PARTS if part != "root" and not part.endswith(("contacts", "fingers"))]
_LYING = [index for index in channels_of("floor_contacts") if not CHANNELS[index].endswith("hand")]
_STANCE = channels_of("+".join(LOWER_BODY[:-1]))
_TABLES = ("values", "rates", "presence", "impedance", "stiffness")


@dataclass(eq=False)
class Seam:
    """`room` is the seconds before and after it that it may change."""

    earlier: Segment
    later: Segment
    earlier_placement: Placement
    room: tuple[float, float]

    @cached_property
    def _ends(self) -> tuple[Target, Target]:
        """The earlier segment's last frame, as placed, and the later one's first, in its own frame of reference."""
        last = self.earlier_placement.applied(self.earlier.sample(np.array([self.earlier.end])))
        return last, self.later.sample(np.array([self.later.start]))

    @cached_property
    def _has_footing(self) -> bool:
        """Whether there are legs to keep from sliding. A body that lies or kneels has none, but a hand may be down."""
        last, first = self._ends
        is_down = any((end.values[0, _LYING] > 0.5).any() for end in self._ends)
        return bool((last.presence + first.presence)[0, footing.LEGS].any()) and not is_down

    @cached_property
    def placement(self) -> Placement:
        """Of the later segment: it has the heading reached, and the place of the hips or of a foot that stays down."""
        last, first = self._ends
        placement = Placement.taking(first.values[0], last.values[0])
        if not self._has_footing:
            return placement
        x, y = footing.shift_onto_support(last.values[0], self._first_frame(placement))
        return placement._replace(x=placement.x + x, y=placement.y + y)

    @cached_property
    def blend_seconds(self) -> float:
        """How long a person would take from the one pose to the other."""
        change = self._first_frame(self.placement) - self._ends[0].values[0]
        distance = max(float(np.linalg.norm(change[limb])) for limb in _LIMBS)
        return _SHORTEST_BLEND + max(0.2 * distance, 3 * abs(change[ROOT + 2]))

    @property
    def pause_needed(self) -> float:
        """The seconds to put between the two segments, for what does not fit into them."""
        needed = _HURRIED * self.blend_seconds - min(sum(self.room), _LONGEST_OVERLAP)
        if self._has_footing:
            frames = self._ends[0].values[0], self._first_frame(self.placement)
            needed = max(needed, footing.stepping_seconds(*frames) - sum(self.room), footing.lowering_seconds(*frames))
        return max(needed, 0.0)

    def apply(self, target: Target) -> None:
        """Blends the Target, whose times rise, and which has both segments as placed."""
        begin = self.earlier.end - self.room[0]
        finish = self.later.start + self.room[1]
        rows = slice(*target.time.searchsorted([begin - 1e-9, finish + 1e-9]))
        if rows.start == rows.stop or finish - begin < 1e-3:
            return
        junction, raw = self._samples
        blended = self._blended
        time, unique = np.unique(junction.time, return_index=True)
        changed = np.flatnonzero(np.abs(blended.values - raw.values).max(axis=0) > 1e-7)
        values = blended.values[unique][:, changed]
        path = Path(time, values, np.gradient(values, time, axis=0)).at(target.time[rows].clip(begin, finish))
        # Samples that the blend leaves alone keep their exact values.
        touched = (np.abs(blended.values - raw.values)[:, changed] > 1e-7).astype(np.float64)
        touched[junction.last : junction.first + 1] = 1.0
        for column, channel in enumerate(changed):
            own = np.interp(path.time, junction.time, touched[:, column]) > 0
            target.values[rows, channel][own] = path.values[own, column]
            target.rates[rows, channel][own] = path.rates[own, column]
        for name in _TABLES[2:]:
            table = getattr(blended, name)
            for column in np.flatnonzero(np.abs(table - getattr(raw, name)).max(axis=0) > 1e-9).tolist():
                getattr(target, name)[rows, column] = np.interp(path.time, time, table[unique, column])

    def _first_frame(self, placement: Placement) -> Array:
        return placement.applied(self._ends[1].rows(np.array([0]))).values[0]

    @cached_property
    def _samples(self) -> tuple[Junction, Target]:
        end = self.earlier.end
        start = self.later.start
        before = self.earlier_placement.applied(self.earlier.sample(_times(end - self.room[0], end)))
        after = self.placement.applied(self.later.sample(_times(start, start + self.room[1])))
        pause = _times(end, start)[1:-1]
        held = before.rows(np.full(len(pause), -1))
        time = np.concatenate([before.time, pause, after.time])
        tables = (np.concatenate([getattr(each, name) for each in (before, held, after)]) for name in _TABLES)
        return Junction(time, len(before.time) - 1, len(time) - len(after.time)), Target(time, *tables)

    @cached_property
    def _blended(self) -> Target:
        junction, raw = self._samples
        overlap = max(self.blend_seconds - (junction.start - junction.end), 0.0)
        before = min(max(overlap / 2, overlap - self.room[1]), self.room[0])
        begin = junction.end - before
        finish = junction.start + min(overlap - before, self.room[1])
        values = junction.smoothed(raw.values, begin, finish, raw.rates)
        # A contact that either side lacks is let go for the whole blend.
        shared = np.minimum(raw.values[junction.last], raw.values[junction.first])
        inside = smoothstep(raw.time, begin, begin + 0.1) * (1 - smoothstep(raw.time, finish - 0.1, finish))
        released = raw.values - inside[:, None] * np.maximum(raw.values - shared, 0) * (shared < 0.5)
        values[:, _CONTACTS] = released[:, _CONTACTS]
        presence, impedance, stiffness = (junction.blended(getattr(raw, name), begin, finish) for name in _TABLES[2:])
        if self._has_footing:
            values[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] = raw.values[:, FOOT_CONTACTS : FOOT_CONTACTS + 2]
            busy = footing.plant_feet(junction, raw.values, values, (begin, finish))
            presence[:, _STANCE] = np.maximum(
                presence[:, _STANCE], busy[:, None] * (junction.jump(raw.presence) != 0)[_STANCE]
            )
        return Target(raw.time, values, raw.rates, presence.clip(0, 1), impedance.clip(0, 1), stiffness.clip(0.05))


def seams_of(segments: list[Segment], placement: Placement) -> list[Seam]:
    """One between each two segments. `placement` is the first segment's."""
    seams = []
    for index in range(1, len(segments)):
        earlier, later = segments[index - 1 : index + 1]
        room = (room_in(earlier, is_shared=index > 1), room_in(later, is_shared=index < len(segments) - 1))
        seams.append(Seam(earlier, later, placement, room))
        placement = seams[-1].placement
    return seams


def room_in(segment: Segment, *, is_shared: bool) -> float:
    """The seconds of a segment that a seam may change. It leaves half to a seam at its other end."""
    return min(max(segment.end - segment.start, 0.0) / (1 + is_shared), REACH_SECONDS)


def _times(begin: float, finish: float) -> Array:
    return np.linspace(begin, finish, int(np.ceil((finish - begin) * _RATE - 1e-3)) + 1)
