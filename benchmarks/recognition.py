"""Naming new people's gestures, beside nearest-neighbour DTW and MiniRocket. Each person is left out in turn."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from dtaidistance import dtw_ndim
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.transformations.panel.rocket import MiniRocketMultivariate

import kinemime
from benchmarks.figure import Figure
from benchmarks.gesture_clips import SETS, Clips
from kinemime.primitives.learned.performing import performed
from kinemime.primitives.recognition.offline_recognizer import recognize_features

LEFT_OUT = {
    "attention": {"attention": False},
    "the learned metric": {"metric": False},
    "LVQ": {"lvq_rounds": 0},
    "forgiving an offset": {"centring": 0.0},
}


@cache
def dtw_distances(clips: Clips) -> list[np.ndarray]:
    """DTW distances between clips, in the room's frame and from the pelvis."""
    series = ([joint_series(motion, from_pelvis) for motion in clips.motions] for from_pelvis in (False, True))
    return [dtw_ndim.distance_matrix_fast(each, parallel=False) for each in series]


def joint_series(motion: kinemime.Motion, from_pelvis: bool) -> np.ndarray:
    """Every joint's position with its mean removed, in the frames where the body was tracked."""
    rows = (motion.positions - from_pelvis * motion.path("pelvis")[:, None]).reshape(len(motion), -1)
    rows = rows[np.isfinite(rows).all(axis=1)]
    return np.ascontiguousarray(rows - rows.mean(axis=0))


def equal_length(motions: Sequence[kinemime.Motion]) -> np.ndarray:
    stretched = []
    for rows in (joint_series(motion, from_pelvis=True) for motion in motions):
        places = np.linspace(0, len(rows) - 1.001, 64)
        before = places.astype(int)
        share = (places % 1)[:, None]
        stretched.append(((1 - share) * rows[before] + share * rows[before + 1]).T)
    return np.array(stretched, np.float32)


def minirocket(series: np.ndarray, names: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    rocket = MiniRocketMultivariate(random_state=0).fit(series)
    ridge = make_pipeline(StandardScaler(with_mean=False), RidgeClassifierCV(np.logspace(-3, 3, 10)))
    ridge.fit(rocket.transform(series).to_numpy(), names)
    return lambda asked: ridge.predict(rocket.transform(asked).to_numpy())


def run() -> Iterator[Figure]:
    for clips in map(Clips.read, SETS):
        for figures in (many_examples, one_example, speed, stages):
            for figure in figures(clips):
                yield Figure(f"{clips.title}: {figure.what}", figure.measured, figure.target, figure.met)


def many_examples(clips: Clips) -> Iterator[Figure]:
    names = clips.names
    total = len(clips.names)
    ours = sum(
        (~clips.is_right(library, asked)).sum()
        for library, (_, asked) in zip(clips.libraries, clips.folds, strict=True)
    )
    same = clips.people[:, None] == clips.people
    dtw = min((names[np.where(same, np.inf, warps).argmin(axis=1)] != names).sum() for warps in dtw_distances(clips))
    series = equal_length(clips.motions)
    rocket = sum(
        (minirocket(series[shown], names[shown])(series[asked]) != names[asked]).sum() for shown, asked in clips.folds
    )
    measured = f"{ours} of {total} ({1 - ours / total:.1%} right); DTW {dtw}, MiniRocket {rocket}"
    yield Figure("errors on new people", measured, "fewer than both; aim at half", bool(ours < min(dtw, rocket)))
    played = [
        recognize_features(performed(gesture), library).label == gesture.name
        for library in clips.libraries
        for gesture in library.gestures
    ]
    yield Figure("primitives named as themselves when played", f"{sum(played)} of {len(played)}", "all", all(played))


def one_example(clips: Clips) -> Iterator[Figure]:
    """One person's first clip of each gesture, and everyone else's clips to name."""
    rows = []
    for others, own in clips.folds:
        shown = own[np.unique(clips.names[own], return_index=True)[1]]
        asked = others[np.isin(clips.names[others], clips.names[shown])]
        dtw = [clips.names[shown][warps[np.ix_(asked, shown)].argmin(axis=1)] for warps in dtw_distances(clips)]
        rows.append([clips.is_right(clips.learn(shown), asked), *(each == clips.names[asked] for each in dtw)])
    ours, *peers = np.concatenate(rows, axis=1).mean(axis=1)
    yield Figure("right from one example", f"{ours:.1%}; DTW {max(peers):.1%}", "above DTW", bool(ours > max(peers)))


def speed(clips: Clips) -> Iterator[Figure]:
    """From joint positions in memory to a name."""
    (shown, asked) = clips.folds[0]
    library = clips.libraries[0]
    motions = [clips.motions[index] for index in asked]
    rocket = minirocket(equal_length([clips.motions[index] for index in shown]), clips.names[shown])
    templates = [joint_series(clips.motions[index], True) for index in shown]

    def nearest(motion: kinemime.Motion) -> int:
        series = joint_series(motion, True)
        return int(np.argmin([dtw_ndim.distance_fast(series, template) for template in templates]))

    jobs: list[Callable[[], list | np.ndarray]] = [
        lambda: [kinemime.recognize(motion, library, closed_set=True) for motion in motions],
        lambda: [rocket(equal_length([motion])) for motion in motions[:3]],
        lambda: rocket(equal_length(motions)),
        lambda: [nearest(motion) for motion in motions[::20]],
    ]
    ours, single, batch, dtw = np.min([list(map(_milliseconds_each, jobs)) for _ in range(4)], axis=0)
    for peer, theirs, factor in (
        ("MiniRocket, clip by clip", single, 2),
        ("MiniRocket, in a batch", batch, 2),
        ("DTW", dtw, 50),
    ):
        measured = f"{ours:.2f} ms against {theirs:.2f} ms: {theirs / ours:.1f}x"
        yield Figure(f"time a clip, beside {peer}", measured, f"{factor}x faster", bool(theirs / ours >= factor))


def _milliseconds_each(job: Callable[[], list | np.ndarray]) -> float:
    start = time.process_time()
    count = len(job())
    return (time.process_time() - start) / count * 1e3


def stages(clips: Clips) -> Iterator[Figure]:
    def errors(**options: object) -> int:
        found = cross_val_predict(kinemime.CodebookClassifier(**options), clips.features, clips.names, cv=clips.folds)
        return int((found != clips.names).sum())

    without = ", ".join(f"without {stage} {errors(**options)}" for stage, options in LEFT_OUT.items())
    yield Figure("the estimator's errors, stage by stage", f"with all {errors()}, {without}")
