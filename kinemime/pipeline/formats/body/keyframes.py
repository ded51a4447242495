"""Turns a scene of keyframed nodes, as FBX and glTF hold it, into a `Skeleton`."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import UnknownNameError, listed
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import frame_rate
from kinemime.pipeline.formats.body.skeleton import MAX_BONES, Skeleton
from kinemime.pipeline.formats.file_errors import BadFileError, NoMotionError
from kinemime.pipeline.formats.size_limits import MAX_DURATION, check_frame_count

_MAX_FRAMES_A_KEY = 5000  # on average: one damaged key time must not make hours of frames
_KEY_JITTER = 5e-4  # s. Exporters round their times, and a step must not come a whole frame late for that.
_BYTES_A_TRACK = 56  # for each frame: its key, the file's copy of that, and its sampled value


@dataclass(frozen=True, eq=False)
class Track:
    """The keyframes of one property."""

    time: Array
    values: Array  # (keys, numbers); four are a quaternion
    # For the span after each key: 0 holds that key's value, 1 holds the next one's, and NaN interpolates.
    held: Array | None = None
    tangents: tuple[Array, Array] | None = None  # arriving and leaving, per second

    def at(self, time: Array) -> Array:
        """The (times, numbers) values, by cubic Hermite interpolation if it has tangents, else linearly or by slerp."""
        place = np.interp(time, self.time, np.arange(len(self.time)))
        before = place.astype(int)
        after = np.minimum(before + 1, len(self.time) - 1)
        fraction = place - before
        if self.held is not None:
            stepped = np.where(np.isnan(self.held[before]), fraction, self.held[before])
            span = self.time[after] - self.time[before]
            at_a_key = np.abs(fraction - fraction.round()) * span < _KEY_JITTER
            fraction = np.where(at_a_key, fraction.round(), stepped)
        fraction = fraction[:, None]
        start = self.values[before]
        end = self.values[after]
        if self.tangents:
            span = (self.time[after] - self.time[before])[:, None]
            step = end - start
            leaving = self.tangents[1][before] * span - step
            arriving = self.tangents[0][after] * span - step
            return (
                start + fraction * step + fraction * (1 - fraction) * ((1 - fraction) * leaving - fraction * arriving)
            )
        if start.shape[1] != 4:
            return start + fraction * (end - start)
        cosine = (start * end).sum(axis=1, keepdims=True)
        half_turns = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
        return (1 - fraction) * np.sinc((1 - fraction) * half_turns) * start + fraction * np.sinc(
            fraction * half_turns
        ) * np.copysign(1, cosine) * end


@dataclass(eq=False)
class Node:
    name: str
    children: list[int]
    translation: Array
    wxyz: Array
    scale: Array
    translations: Track | None = None
    rotations: Track | None = None
    is_mesh: bool = False  # in a file that has bones besides
    ignores_parent_scale: bool = False  # Maya's segment scale compensation


def check_node_count(count: int) -> None:
    if count > MAX_BONES:
        raise BadFileError(f"It has {count} nodes, and the most is {MAX_BONES}. Export one character alone.")


def choose_take(lengths: dict[str, float], wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """Which animation to read (the longest, unless one is named), and a note if there are several."""
    names = list(lengths)
    if not names:
        raise NoMotionError("It holds no animation. Export it with its animation included.")
    if wanted is not None and wanted not in lengths:
        raise UnknownNameError("animation", wanted, names)
    chosen = wanted or max(names, key=lengths.__getitem__)
    note = f"It holds the animations {listed(names)}; took {chosen} (`take=` picks another)."
    return names.index(chosen), (note,) if len(names) > 1 else ()


def key_times(keys: list[Array], span: tuple[float, float] | None = None) -> Array:
    """Even times over the span or all the keys, at the keys' own rate if they have one of 20 a second or more."""
    if not keys:
        raise BadFileError("Its animation moves no bones. Export it with its skeleton's animation baked.")
    densest = np.unique(max(keys, key=len))
    rate = frame_rate(densest)
    steps = np.diff(densest) * rate
    if np.abs(np.rint(steps) - steps).max(initial=0) > 0.1 or (steps < 0.9).any():
        rate = 60.0
    rate = rate if rate >= 20 else 30.0
    start, end = span or (min(time[0] for time in keys), max(time[-1] for time in keys))
    if not 0 <= end - start <= MAX_DURATION:
        raise BadFileError(f"Its animation runs from {start:g} s to {end:g} s at {rate:g} Hz. Export a shorter range.")
    if (end - start) * rate > _MAX_FRAMES_A_KEY * len(densest):
        raise BadFileError(
            f"It has only {len(densest)} keys from {start:g} s to {end:g} s. Remove the stray one, or bake it."
        )
    check_frame_count((end - start) * rate, _BYTES_A_TRACK * len(keys))
    start = densest[0] + round((start - densest[0]) * rate) / rate
    return start + np.arange(round((end - start) * rate) + 1, dtype=np.float64) / rate


def keyed_skeleton(nodes: list[Node], time: Array, up: str, unit: float) -> Skeleton:
    """Each node's scale is taken as constant, and as the same along every axis but for its signs."""
    children = {child for node in nodes for child in node.children}
    bones = {index for index, node in enumerate(nodes) if node.children or not node.is_mesh}
    order = [(index, -1) for index in sorted(bones - children)]
    for place, (index, _) in enumerate(order):
        order += [(child, place) for child in nodes[index].children if child in bones]
        if len(order) > len(nodes):
            raise BadFileError("Its nodes are not a tree: one has two parents. Export it again.")
    if not order:
        raise BadFileError("It holds no skeleton. Export it with its bones.")
    nodes = [nodes[index] for index, _ in order]
    parents = [parent for _, parent in order]
    sizes = np.ones(len(nodes) + 1)
    for index, node in enumerate(nodes):
        above = parents[index]
        if node.ignores_parent_scale and above >= 0:
            above = parents[above]
        sizes[index] = sizes[above] * np.cbrt(node.scale.prod())

    def poses_at(moments: Array | None) -> Array:
        poses = np.empty((1 if moments is None else len(moments), len(nodes), 7))
        for index, node in enumerate(nodes):
            translation = (
                node.translations.at(moments) if node.translations and moments is not None else node.translation
            )
            rotation = node.rotations.at(moments) if node.rotations and moments is not None else node.wxyz
            poses[:, index, :3] = translation * sizes[parents[index]]
            poses[:, index, 3:] = _with_scale_signs(unit_rows(rotation), node.scale)
        return poses

    def local_poses(frames: Indices) -> Array:
        return poses_at(time[frames])

    names = [node.name for node in nodes]
    tracks = [track for node in nodes for track in (node.translations, node.rotations) if track]
    held_bytes = sum(track.values.nbytes for track in tracks) // len(time)
    return Skeleton(names, parents, poses_at(None)[0], time - time[0], local_poses, up, unit, held_bytes)


def _with_scale_signs(wxyz: Array, scale: Array) -> Array:
    """A scale of mixed signs is a half turn about the odd axis out, times a scale of one sign."""
    kept = np.sign(scale) == np.sign(scale.prod())
    if kept.sum() != 1:
        return wxyz
    axis = kept.astype(float)
    return np.concatenate([-wxyz[..., 1:] @ axis[:, None], wxyz[..., :1] * axis + np.cross(wxyz[..., 1:], axis)], -1)
