"""How often a movement that was never taught gets a name, offline and live, and whether confidence means what it says.

KINEMIME_SIGNS may name a folder of videos or pose tables, each of a different sign. Videos are tracked with `hands`.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kinemime
from benchmarks.figure import DATA, Figure
from benchmarks.gesture_clips import SETS, Clips
from kinemime.motion.channels import CHANNELS, ROOT, mirrored
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.learn.open_set_training import read_takes
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.primitives.recognition.offline_recognizer import recognize_features
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer
from kinemime.primitives.recognition.open_set_classifier import known_share

SHOWINGS = {"UTD-MHAD": 3, "MSR Action3D": 2}  # which leaves a clip of each person's gesture to try
SIZES = (1, 3, 5, 27)
OTHERS = 12  # of the teacher's other clips, that are tried with each library, for each gesture in it
GUEST_SHARE = 0.1  # of the taught gestures that are made, by someone else than their teacher
HELD = 10  # frames that a live clip's last pose is held, so that its end is seen
UNRELATED = ("dance.bvh", "fall_and_get_up.bvh", "run.bvh", "walk.bvh")  # of LAFAN1
EXERCISES = ("13_29", "13_30", "13_31", "18_15")  # of CMU's takes; they hold twists, jumping jacks and claps
MOCAP_WAVES = ("formats/bvh/bandai_wave_both_hands.bvh", "formats/bvh/fair_wave_hello_zup.bvh", "cmu/13_26.bvh")


class Trial(NamedTuple):
    library: kinemime.Library
    name: str
    features: Features


class Answer(NamedTuple):
    is_known: bool
    is_named: bool
    is_right: bool  # the nearest gesture offline, and the most confident name live
    confidence: float


def run() -> Iterator[Figure]:
    sets = list(map(Clips.read, SETS))
    for clips in sets:
        for figures in (one_teacher, new_people):
            for figure in figures(clips):
                yield Figure(f"{clips.title}: {figure.what}", figure.measured, figure.target, figure.met)
    yield from false_names_in_an_hour(sets[0])
    yield from starter(*sets)
    if folder := os.environ.get("KINEMIME_SIGNS"):
        yield from signs(Path(folder))


def one_teacher(clips: Clips) -> Iterator[Figure]:
    """A person teaches some of their gestures, and then makes those and their others."""
    random = np.random.default_rng(0)
    for size in SIZES if clips.title == "UTD-MHAD" else SIZES[:-1]:
        known: list[Trial] = []
        unknown: list[Trial] = []
        guests: list[Trial] = []
        for others, own in clips.folds:
            names = random.permutation(np.unique(clips.names[own]))
            # A library of all the gestures would leave none unknown, so it holds three in four.
            count = min(size, len(names) * 3 // 4)
            for first in range(0, len(names) - count + 1, count):
                taught = names[first : first + count]
                shown = np.concatenate([own[clips.names[own] == name][: SHOWINGS[clips.title]] for name in taught])
                if not (library := clips.learn(shown)):
                    continue
                rest = random.permutation(np.setdiff1d(own, shown))
                is_taught = np.isin(clips.names[rest], taught)
                known += _trials(clips, library, rest[is_taught])
                unknown += _trials(clips, library, rest[~is_taught][: OTHERS * count])
                guests += _trials(clips, library, others[np.isin(clips.names[others], taught)][::4])
        title = f"{count} taught by one person"
        live = _some(known, 110 if size == 1 else 50) + _some(unknown, 300 if size == 1 else 100)
        for mode, answer, trials in (("offline", _offline, known + unknown), ("live", _live, live)):
            answers = list(map(answer, trials))
            of_guests = list(map(answer, _some(guests, 100)))
            yield _rates(f"{title}, {mode}", answers, 0.03 if size == 1 else None)
            yield _reliability(f"{title}, {mode}: reliability", answers, count)
            yield _reliability(f"{title}, {mode}: reliability with guests", answers, count, of_guests)
            named = np.mean([each.is_named for each in of_guests])
            yield Figure(f"{title}, {mode}: other people's showings named", f"{named:.0%}")


def new_people(clips: Clips) -> Iterator[Figure]:
    """Each third of the gestures is left out in turn, of a library that the other people taught."""
    random = np.random.default_rng(0)
    trials = []
    for library, (_, asked) in zip(clips.libraries, clips.folds, strict=True):
        for third in np.array_split(random.permutation(library.names), 3):
            trials += _trials(clips, library.without(*third), asked)
    answers = list(map(_offline, trials))
    yield _rates("two thirds taught, on new people", answers, 0.25)
    yield _reliability("two thirds taught, on new people: reliability", answers, len(trials[0].library))


def false_names_in_an_hour(clips: Clips) -> Iterator[Figure]:
    """Five of one person's arm gestures, and the starter, watch LAFAN1's and CMU's takes, as they are and mirrored."""
    takes = [_features(DATA / "mocap" / "lafan1" / name) for name in UNRELATED]
    takes += [take for name, take in read_takes(DATA / "training" / "cmu_30hz_mm.npz").items() if name not in EXERCISES]
    takes += [Features(take.time, mirrored(take.values)) for take in takes]
    takes = takes[: np.cumsum([np.ptp(take.time) for take in takes]).searchsorted(3600) + 1]
    hours = sum(np.ptp(take.time) for take in takes) / 3600
    own = clips.folds[0][1]
    names = ["wave", "clap", "draw_x", "swipe_left", "throw"]
    shown = [own[clips.names[own] == name][:3] for name in names]
    libraries = {"5 taught": clips.learn(np.concatenate(shown)), "the starter": kinemime.Library.load("starter")}
    for title, library in libraries.items():
        counts = Counter(name for take in takes for name, _ in _live_names(library, take))
        measured = f"{counts.total()} in {60 * hours:.0f} minutes: {dict(counts)}"
        yield Figure(f"false names live, {title}", measured, "1 an hour", bool(counts.total() <= hours))


def starter(utd: Clips, msr: Clips) -> Iterator[Figure]:
    library = kinemime.Library.load("starter")
    for clips, name, label in (
        (utd, "wave", "wave"),
        (msr, "high_arm_wave", "wave"),
        (utd, "clap", "clap"),
        (utd, "throw", "throw"),
    ):
        own = [clips.features[index] for index in np.flatnonzero(clips.names == name)]
        offline = sum(recognize_features(clip, library).label == label for clip in own)
        live = sum(label in dict(_live_names(library, clip)) for clip in own)
        yield Figure(f"the starter names {clips.title}'s {name}", f"{offline} of {len(own)}, and {live} live")
    found = [recognize_features(_features(DATA / "mocap" / name), library).label for name in MOCAP_WAVES]
    yield Figure("the starter names the motion capture waves", f"{found.count('wave')} of {len(found)}")
    dance = recognize_features(_features(DATA / "mocap" / "cmu" / "143_35.amc"), library)
    steps = [step.label for segment in dance.segments for step in segment.steps]
    yield Figure("the starter on the real Macarena", f"{dance.label}: {steps}", "named", dance.label == "macarena")
    others = [utd.features[index] for index in np.flatnonzero(~np.isin(utd.names, library.names))]
    offline = sum(recognize_features(clip, library).label is not None for clip in others)
    live = sum(bool(_live_names(library, clip)) for clip in others[::4])
    measured = f"{offline / len(others):.0%}, and {live / len(others[::4]):.0%} live"
    yield Figure("the starter names UTD-MHAD's other gestures", measured)


def signs(folder: Path) -> Iterator[Figure]:
    clips = {file.name: _features(file) for file in sorted(folder.iterdir())}
    fingers = np.array(["fingers" in channel for channel in CHANNELS])
    if any(np.isfinite(clip.values[:, fingers]).any() for clip in clips.values()):
        yield _three_signs("with the hands' shapes", clips)
    clips = {name: Features(clip.time, np.where(fingers, np.nan, clip.values)) for name, clip in clips.items()}
    yield _three_signs("without the fingers", clips)
    library = kinemime.Library.load("starter")
    offline = [label for clip in clips.values() if (label := recognize_features(clip, library).label)]
    live = [name for clip in clips.values() for name, _ in _live_names(library, clip)]
    waves = sum(name.startswith("wave") for name in offline + live)
    yield Figure(f"the starter's names for {len(clips)} signs", f"{offline}, and {live} live", "1 wave", waves <= 1)


def _three_signs(what: str, clips: dict[str, Features]) -> Figure:
    random = np.random.default_rng(0)
    counts = []
    for _ in range(40):
        library = None
        for name in random.permutation(list(clips))[:3].tolist():
            library = kinemime.teach(library, name, clips[name])
        assert library
        counts.append(
            sum(bool(recognize_features(clips[name], library).label) for name in set(clips) - set(library.names))
        )
    measured = f"{np.mean(counts):.1f} of {len(clips) - 3} on average, and {max(counts)} at most"
    measured += f"; over 4 in {sum(count > 4 for count in counts)} of {len(counts)} choices"
    return Figure(f"three signs taught once each, {what}: others named", measured, "4", bool(np.mean(counts) <= 4))


def _some(trials: list[Trial], most: int) -> list[Trial]:
    return [trials[index] for index in np.random.default_rng(0).permutation(len(trials))[:most]]


def _features(file: Path) -> Features:
    return extract_features(kinemime.load(file, hands=file.suffix in VIDEO_ENDINGS), contacts=False)


def _trials(clips: Clips, library: kinemime.Library, asked: np.ndarray) -> list[Trial]:
    return [Trial(library, clips.names[index], clips.features[index]) for index in asked]


def _offline(trial: Trial) -> Answer:
    found = recognize_features(trial.features, trial.library)
    return Answer(trial.name in trial.library, found.label is not None, found.nearest == trial.name, found.confidence)


def _live(trial: Trial) -> Answer:
    names = _live_names(trial.library, trial.features)
    name, confidence = max(names, key=lambda each: each[1], default=(None, 0.0))
    return Answer(trial.name in trial.library, bool(names), name == trial.name, confidence)


def _live_names(library: kinemime.Library, features: Features) -> list[tuple[str, float]]:
    """Each name that comes up, with the confidence at that moment."""
    time = np.r_[features.time, features.time[-1] + np.arange(1, HELD + 1) / 30]
    values = np.pad(features.values, ((0, HELD), (0, 0)), mode="edge")
    values[:, ROOT : ROOT + 3] = np.nan  # as in a stream
    recognizer = OnlineRecognizer(library)
    estimates = [recognizer.push(*frame) for frame in zip(time, values, strict=True)]
    pairs = zip([None, *estimates], estimates, strict=False)
    return [(now.name, now.confidence) for before, now in pairs if now and not (before and before.name == now.name)]


def _rates(what: str, answers: Sequence[Answer], most_false: float | None) -> Figure:
    known = [answer.is_named and answer.is_right for answer in answers if answer.is_known]
    unknown = [answer.is_named for answer in answers if not answer.is_known]
    measured = f"{np.mean(unknown):.1%} of {len(unknown)} others named, with {np.mean(known):.1%} of {len(known)} own"
    if most_false is None:
        return Figure(what, measured)
    return Figure(
        what, measured, f"{most_false:.0%}, with 90%", bool(np.mean(unknown) <= most_false and np.mean(known) >= 0.9)
    )


def _reliability(what: str, answers: Sequence[Answer], size: int, of_guests: Sequence[Answer] = ()) -> Figure:
    """Known and unknown movements are weighted as the confidence's prior says."""
    share = known_share(size)
    guest_share = share * GUEST_SHARE * bool(of_guests)
    groups = (
        ([answer for answer in answers if answer.is_known], share - guest_share),
        (of_guests, guest_share),
        ([answer for answer in answers if not answer.is_known], 1 - share),
    )
    rows = [(each.is_right, each.confidence, weight / len(group)) for group, weight in groups for each in group]
    is_right, confidence, weights = np.array(rows).T
    cells = []
    for low, high in ((0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        if (inside := (low <= confidence) & (confidence < high)).any():
            said, right = (np.average(each[inside], weights=weights[inside]) for each in (confidence, is_right))
            cells.append(f"says {said:.0%} and is {right:.0%} right ({inside.sum()})")
    return Figure(what, "; ".join(cells))
