"""The keys of an animation curve in FBX 7, and how they are joined."""

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.pipeline.formats.body.keyframes import Track
from kinemime.pipeline.formats.readers.fbx_records import FbxRecord

# The bits of a key's flags, which describe the span from it to the next key.
_CONSTANT = 0x2
_CUBIC = 0x8
_HOLDS_NEXT = 0x100  # of a constant span
_USER_TANGENTS = 0x400  # only then are the stored slopes the true ones
_TIME_INDEPENDENT = 0x2000
_NO_OVERSHOOT = 0x4000


def curve_track(curve: FbxRecord, ticks_a_second: int) -> Track:
    def array(*names: str) -> Array:
        return np.array(next(iter(curve.first(*names).values), []), float)

    time = array("KeyTime") / ticks_a_second
    values = array("KeyValueFloat", "KeyValueDouble").reshape(len(time), 1)
    shared_flags, counts = (array(name).astype(int) for name in ("KeyAttrFlags", "KeyAttrRefCount"))
    if len(time) < 2 or sum(counts.tolist()) != len(time):
        return Track(time, values)
    flags = shared_flags.repeat(counts)
    is_constant = flags & _CONSTANT > 0
    held = np.where(is_constant, flags & _HOLDS_NEXT > 0, np.nan) if is_constant.any() else None
    if not (flags & _CUBIC).any():
        return Track(time, values, held)

    stored = curve.first("KeyAttrDataFloat").values[0]
    if stored.dtype != np.float32 and (stored == np.rint(stored)).all():  # text files spell these floats' bits
        stored = stored.astype(np.int64).astype(np.int32).view(np.float32)
    chords = np.diff(values, axis=0, append=values[-1:]) / np.diff(time, append=np.inf)[:, None]
    slopes = np.where(flags[:, None] & _CUBIC, stored.reshape(-1, 4)[:, :2].repeat(counts, 0), chords)
    arriving = np.roll(slopes[:, 1:], 1, axis=0)
    leaving = slopes[:, :1]
    is_automatic = flags & (_CUBIC | _USER_TANGENTS) == _CUBIC
    leaving[is_automatic, 0] = _automatic_slopes(time, chords[:-1, 0], flags)[is_automatic]
    after_a_cubic = is_automatic & (np.roll(flags, 1) & _CUBIC > 0)
    arriving[after_a_cubic] = leaving[after_a_cubic]
    return Track(time, values, held, (arriving, leaving))


def _automatic_slopes(time: Array, chords: Array, flags: Indices) -> Array:
    """Each key's slope, from the straight slopes of the spans on either side of it."""
    before = np.append(chords[0], chords)
    after = np.append(chords, chords[-1])
    spans = np.diff(time)
    share = np.concatenate([[0], spans[:-1] / (spans[:-1] + spans[1:]), [1]])
    slopes = np.where(flags & _TIME_INDEPENDENT, share * before + (1 - share) * after, (before + after) / 2)
    steepest = 3 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    steepest[[0, -1]] = 0
    return np.where(flags & _NO_OVERSHOOT, slopes.clip(-steepest, steepest), slopes)
