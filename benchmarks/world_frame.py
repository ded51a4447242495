"""Real takes are turned, mirrored, scaled, tilted and pinned at the hips, and read as pose tables that say nothing."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.figure import DATA, Figure
from kinemime.common.batch_geometry import degrees_between
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.pipeline.formats.body.marker_motion import marker_motion
from kinemime.pipeline.formats.body.pose_motion import pose_motion
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers import c3d, trc
from kinemime.pipeline.formats.readers.reader_table import load

SECONDS = 5
AXIS_TURNS = Rotation.create_group("O").as_matrix()
Change = Callable[[Motion, np.random.Generator], Array]


def clips(half: int) -> Iterator[tuple[str, Motion]]:
    """Pieces of every second take. The constants were chosen on half 0."""
    archive = np.load(DATA / "training/cmu_30hz_mm.npz")
    joints = archive["joint_names"].tolist()
    for name in [name for name in archive if name != "joint_names"][half::2]:
        positions = archive[name] / 1000
        whole = Motion.of(np.arange(len(positions)) / 30, dict(zip(joints, positions.swapaxes(0, 1), strict=True)))
        yield from pieces(name, whole, 2)
    for path in sorted(path for path in (DATA / "mocap").rglob("*.*") if path.suffix != ".asf")[half::2]:
        if path.stem not in ("legs_only", "cesium_man", "opensim_gait2392_walk"):  # these have no arms or no travel
            yield from pieces(path.name, load(path), 2)
    whole = load(DATA / "mocap/lafan1/fall_and_get_up.bvh")
    yield from list(pieces("falls", whole, 32))[half::2]


def pieces(name: str, whole: Motion, most: int) -> Iterator[tuple[str, Motion]]:
    count = int(np.clip(whole.duration // SECONDS, 1, most))
    for start in whole.time[0] + np.arange(count) * whole.duration / count:
        yield f"{name} at {start:.0f} s", replace(whole.between(start, start + SECONDS), notes=())


def lying_clips() -> Iterator[Motion]:
    """Every second span of the falls in which the performer only lies, turned to any heading."""
    whole = replace(load(DATA / "mocap/lafan1/fall_and_get_up.bvh"), notes=())
    spans = (whole.between(start, start + 1.5) for start in np.arange(0, whole.duration - 2, 1.5))
    lying = [span for span in spans if hips(span)[:, 2].max() < 0.25 and span.path("neck")[:, 2].max() < 0.35]
    for span in lying[1::2]:
        for heading in np.radians(np.arange(0, 360, 40)):
            yield replace(span, positions=span.positions @ Rotation.from_rotvec((0, 0, heading)).as_matrix())


def hips(motion: Motion) -> Array:
    return (motion.path("left_hip") + motion.path("right_hip")) / 2


def turned(motion: Motion, random: np.random.Generator) -> Array:
    return motion.positions @ random.choice(AXIS_TURNS) * random.choice([1, 100, 1000])


def tilted(motion: Motion, random: np.random.Generator) -> Array:
    heading = random.uniform(0, 2 * np.pi)
    tilt = Rotation.from_rotvec(np.radians(random.uniform(10, 30)) * np.array([np.cos(heading), np.sin(heading), 0]))
    return (motion.positions + random.uniform(-2, 2, 3)) @ tilt.as_matrix()


def hip_centred(motion: Motion, random: np.random.Generator) -> Array:
    return (motion.positions - hips(motion)[:, None])[..., [1, 2, 0]] * (1, -1, -1)


CHANGES: dict[str, Change] = {
    "unchanged": lambda motion, _: motion.positions.copy(),
    "turned and scaled": turned,
    "mirrored too": lambda motion, random: -turned(motion, random),
    "tilted by 10 to 30 degrees, and moved": tilted,
    "hip-centred, in a camera's axes": hip_centred,
    "on the spot": lambda motion, _: motion.positions - hips(motion)[:, None] * (1, 1, 0),
}


def errors(truth: Motion, read: Motion) -> tuple[float, bool, float]:
    """The vertical's error in degrees, whether the body is mirrored, and the path's largest error in metres."""
    true_shape, shape = ((motion.positions - hips(motion)[:, None]).reshape(-1, 3) for motion in (truth, read))
    seen = np.isfinite(true_shape + shape).all(axis=1)
    transform = np.linalg.lstsq(shape[seen], true_shape[seen])[0]
    tilt = np.degrees(np.arccos(np.clip(transform[2, 2] / np.linalg.norm(transform[2]), -1, 1)))
    drift = (hips(read) @ transform - hips(truth))[:, :2]
    drift = drift[np.isfinite(drift[:, 0])]
    return float(tilt), bool(np.linalg.det(transform) < 0), float(np.linalg.norm(drift - drift[0], axis=1).max())


def unlabelled_errors() -> Iterator[float]:
    """For each file of markers, the worst limb segment's mean degrees from its labelled reading; NaN if refused."""
    segments = [("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")]
    for path in sorted([*DATA.glob("*/**/*.trc"), *DATA.glob("*/**/*.c3d")]):
        if path.stem in ("legs_only", "plugingait_walk", "reference"):  # these show no arms, or repeat another
            continue
        reader = c3d if path.suffix == ".c3d" else trc
        markers = reader.read_markers(path, ReadOptions())
        truth = marker_motion(markers, ReadOptions())
        try:
            read = marker_motion(replace(markers, labels=[f"M{n}" for n in range(len(markers.labels))]), ReadOptions())
        except InputError:
            yield np.nan
            continue
        yield max(
            np.nanmean(
                degrees_between(*(each.path(f"{side}_{a}") - each.path(f"{side}_{b}") for each in (truth, read)))
            )
            for side in SIDES
            for a, b in segments
        )


def run() -> Iterator[Figure]:
    truths = [motion for _, motion in clips(1)]
    travel = np.array([np.nansum(np.linalg.norm(np.diff(hips(each)[::5, :2], axis=0), axis=1)) for each in truths])
    yield Figure("Clips", str(len(truths)))
    for name, change in CHANGES.items():
        random = np.random.default_rng(0)
        reads = [pose_motion(replace(each, positions=change(each, random)), ReadOptions()) for each in truths]
        tilt, mirrored, drift = np.array([errors(*pair) for pair in zip(truths, reads, strict=True)]).T
        unsure = np.array(["unsure" in " ".join(each.notes) for each in reads])
        yield Figure(f"{name}: wrong axis", str((tilt > 45).sum()))
        yield Figure(f"{name}: wrong axis with no note", str((~unsure & (tilt > 45)).sum()))
        yield Figure(f"{name}: noted as unsure", str(unsure.sum()))
        yield Figure(f"{name}: wrong handedness", str(int(mirrored.sum())))
        yield Figure(f"{name}: over 5 degrees off", str((tilt > 5).sum()))
        yield Figure(f"{name}: median error of the vertical", f"{np.median(tilt):.1f}°")
        yield Figure(f"{name}: median drift, of paths over 1 m", f"{np.median((drift / travel)[travel > 1]):.0%}")
    lying = list(lying_clips())
    reads = [pose_motion(replace(each, positions=hip_centred(each, random)), ReadOptions()) for each in lying]
    wrong = [read for truth, read in zip(lying, reads, strict=True) if errors(truth, read)[0] > 45]
    yield Figure("Hip-centred clips of someone who only lies", str(len(lying)))
    yield Figure("... with a wrong axis", str(len(wrong)))
    yield Figure("... with a wrong axis and no note", str(sum("unsure" not in str(read.notes) for read in wrong)))
    worst = np.array(list(unlabelled_errors()))
    yield Figure("Marker files with their labels removed", str(len(worst)))
    yield Figure("... with every limb segment within 5 degrees", str((worst < 5).sum()))
    yield Figure("... refused", str(np.isnan(worst).sum()))
    yield Figure("... the worst segment of the others", f"{np.nanmax(worst):.0f}°")
