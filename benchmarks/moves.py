"""A score's moves against published boundaries and known gestures, and finding spans by example."""

import csv
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

import kinemime
from benchmarks.figure import DATA, Figure
from benchmarks.gesture_clips import SETS, Clips
from kinemime.motion.channels import REST, SLICES, mirrored
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.learn.generated_people import TrackerError, shown_again
from kinemime.pipeline.learn.open_set_training import read_takes
from kinemime.primitives.learned.examples import as_example, between, thinned_to_rate
from kinemime.primitives.recognition.example_search import ExampleSearch
from kinemime.primitives.recognition.moves import find_moves

Labels = list[tuple[float, float, str]]

TRACKERS = {"as recorded": None, "with 1 cm of a tracker's error and no legs": TrackerError(0.01, sees_legs=False)}


def run() -> Iterator[Figure]:
    takes = labelled_takes()
    macarena = extract_features(kinemime.load(DATA / "mocap/cmu/143_35.amc"))
    for title, tracker in TRACKERS.items():
        seen = [(tracked(take, tracker), labels) for take, labels in takes]
        yield from activities(seen, title)
        moves = find_moves(tracked(macarena, tracker))
        yield Figure(f"The Macarena's moves and names, {title}", f"{len(moves)}, {len({move.name for move in moves})}")
    yield from steps_in_another_order(read_takes(DATA / "training/cmu_30hz_mm.npz"))
    yield from finding_exercises(takes)
    for clips in map(Clips.read, SETS):
        yield from gestures_in_a_row(clips)
        yield from finding_gestures(clips)


def labelled_takes() -> list[tuple[Features, Labels]]:
    takes = []
    for file in sorted((DATA / "segments").glob("*.amc")):
        rows = csv.DictReader(file.with_suffix(".labels.csv").read_text("utf-8").splitlines())
        labels = [(float(row["start"]), float(row["end"]), row["label"]) for row in rows]
        takes.append((extract_features(kinemime.load(file)), labels))
    return takes


def boundary_f1(found: list[list[float]], published: list[list[float]]) -> float:
    """Pooled over the takes. A published boundary is hit by one found boundary at most, within a second."""
    hits = 0
    for own, wanted in zip(map(list, found), published, strict=True):
        for boundary in wanted:
            if near := [cut for cut in own if abs(cut - boundary) <= 1]:
                own.remove(near[0])
                hits += 1
    return 2 * hits / sum(map(len, [*found, *published]))


def tracked(take: Features, tracker: TrackerError | None) -> Features:
    return tracker.applied_to(thinned_to_rate(take), np.random.default_rng(0)) if tracker else take


def activities(takes: list[tuple[Features, Labels]], title: str) -> Iterator[Figure]:
    found = [[(move.start, move.end, move.name) for move in find_moves(take)] for take, _ in takes]
    published = [labels for _, labels in takes]
    f1 = boundary_f1(*([[start for start, _, _ in own[1:]] for own in each] for each in (found, published)))
    yield Figure(f"Boundary F1 on {len(takes)} long takes, {title}", f"{f1:.2f}")
    yield from _names_of_pairs(found, published, f"activities, {title}")


def _names_of_pairs(found: list[Labels], truth: list[Labels], what: str) -> Iterator[Figure]:
    """Each true span has the name of the move that covers most of it."""
    shared: dict[bool, list[bool]] = {True: [], False: []}
    for moves, spans in zip(found, truth, strict=True):
        names = [max(moves, key=lambda m: min(m[1], end) - max(m[0], start))[2] for start, end, _ in spans]
        for one, other in combinations(range(len(spans)), 2):
            shared[spans[one][2] == spans[other][2]].append(names[one] == names[other])
    for is_same, kind in ((True, "returning"), (False, "different")):
        yield Figure(f"Pairs of {kind} {what} that share a name", f"{sum(shared[is_same])} of {len(shared[is_same])}")


def gestures_in_a_row(clips: Clips) -> Iterator[Figure]:
    """For each person, takes of five gestures and then their second trials, of which every other is mirrored."""
    random = np.random.default_rng(0)
    found = []
    truth = []
    for person in np.unique(clips.people):
        trials = {name: np.flatnonzero((clips.names == name) & (clips.people == person)) for name in clips.names}
        names = random.permutation([name for name, own in trials.items() if len(own) > 1]).tolist()
        for chosen in (names[first : first + 5] for first in range(0, len(names) - 4, 5)):
            shown = [clips.features[trials[name][trial]] for trial in (0, 1) for name in chosen]
            ends = np.cumsum([0, *(each.time[-1] - each.time[0] + 0.1 for each in shown)])
            time = np.concatenate([each.time - each.time[0] + at for each, at in zip(shown, ends, strict=False)])
            values = [mirrored(each.values) if place in (5, 7, 9) else each.values for place, each in enumerate(shown)]
            found.append([(m.start, m.end, m.name) for m in find_moves(Features(time, np.concatenate(values)))])
            truth.append([(*span, name) for span, name in zip(pairwise(ends), chosen * 2, strict=True)])
    yield Figure(f"{clips.title}: moves in {sum(map(len, truth))} gestures in a row", f"{sum(map(len, found))}")
    yield from _names_of_pairs(found, truth, f"gestures of {clips.title}")


def steps_in_another_order(takes: dict[str, Features]) -> Iterator[Figure]:
    """Dances that go to six real poses in turn, and then to the same in another order, so each from elsewhere."""
    random = np.random.default_rng(1)
    poses = np.concatenate([take.values for name, take in takes.items() if name.startswith(("indian", "martial"))])
    poses = np.where(np.isnan(poses), REST, poses)
    poses[:, SLICES["root"]][:, [0, 1, 3]] = 0.0
    shares = np.clip(np.arange(30) / 24, 0, 1)[:, None]
    found = []
    truth = []
    for _ in range(30):
        chosen = poses[random.integers(len(poses), size=7)]
        order = [6, *range(6), *random.permutation(5).tolist()]
        steps = [chosen[a] + (chosen[b] - chosen[a]) * shares**2 * (3 - 2 * shares) for a, b in pairwise(order)]
        shown = [shown_again(Features(np.arange(30) / 30, step), random).values for step in steps]
        ends = np.cumsum([0, *map(len, shown)]) / 30
        values = gaussian_filter1d(np.concatenate(shown), 1.5, axis=0, mode="nearest")
        found.append([(m.start, m.end, m.name) for m in find_moves(Features(np.arange(len(values)) / 30, values))])
        truth.append([(*span, str(pose)) for span, pose in zip(pairwise(ends), order[1:], strict=True)])
    yield from _names_of_pairs(found, truth, "steps in another order")


def finding_exercises(takes: list[tuple[Features, Labels]]) -> Iterator[Figure]:
    """Each activity of the first take is looked for in the others. A span is right if its middle has that label."""
    (first, examples), *others = takes
    wanted = found = false = 0
    for start, end, name in examples:
        search = ExampleSearch(as_example(between(first, start, end)))
        for take, labels in others:
            middles = [(each.start + each.end) / 2 for each in search.occurrences(take)]
            hits = [sum(a <= middle < b for middle in middles) for a, b, label in labels if label == name]
            wanted += len(hits)
            found += np.count_nonzero(hits)
            false += len(middles) - sum(hits)
    yield Figure("Find: the first take's exercises in the other takes", f"{found} of {wanted}")
    yield Figure("Find: false spans in those searches", f"{false}")


def finding_gestures(clips: Clips) -> Iterator[Figure]:
    """The first person's first clip of each gesture is looked for in all of its clips, and every tenth of the rest."""
    first = clips.people == clips.people[0]
    found: dict[str, list[bool]] = {"the same person's": [], "other people's": [], "other gestures'": []}
    for name in np.unique(clips.names[first]):
        example = np.flatnonzero(first & (clips.names == name))[0]
        search = ExampleSearch(as_example(clips.features[example]))
        for index, features in enumerate(clips.features):
            is_same = clips.names[index] == name
            if index != example and (is_same or index % 10 == 0):
                kind = list(found)[int(not first[index]) if is_same else 2]
                found[kind].append(bool(search.occurrences(features)))
    for kind, hits in found.items():
        yield Figure(f"Find, {clips.title}: {kind} clips that are listed", f"{np.mean(hits):.1%} of {len(hits)}")
