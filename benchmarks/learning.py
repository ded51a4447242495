"""Learning without labels, scores with a library, the cost of long recordings, and generating a movement."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import ruptures
from movement_primitives.dmp import DMP

import kinemime
from benchmarks.figure import Figure
from benchmarks.moves import boundary_f1, labelled_takes
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.features import Features
from kinemime.primitives.cubic_path import State
from kinemime.primitives.cue import channels_of
from kinemime.primitives.learned.examples import as_example, between, thinned_to_rate
from kinemime.primitives.learning.discovery import discover
from kinemime.primitives.player import play
from kinemime.primitives.recognition.offline_recognizer import recognize_features
from kinemime.primitives.transcription.transcribe import transcribe_features

ADONIS = ("trunk", "head", "left_arm", "right_arm", "left_hand", "right_hand")


def run() -> Iterator[Figure]:
    takes, labels = map(list, zip(*labelled_takes(), strict=True))
    boundaries = [[start for start, _, _ in own[1:]] for own in labels]
    exercises = [take for take, own in zip(takes, labels, strict=True) if own[0][2] != "walk"]
    yield from segmentation(takes, boundaries)
    yield from scores(exercises)
    yield from generation(exercises)
    yield from long_recordings(takes)


def segmentation(takes: list[Features], published: list[list[float]]) -> Iterator[Figure]:
    """ruptures gets the same angles at 10 Hz, and whichever cost and penalty score best on these very takes."""
    ours = boundary_f1([[each.start for each in recognize_features(take).segments[1:]] for take in takes], published)
    channels = channels_of("trunk+head+arms+legs")
    signals = [take.values[::12, channels] for take in takes]
    peers = {}
    for scaling, inputs in (
        ("angles", signals),
        ("standardized", [(each - each.mean(0)) / each.std(0) for each in signals]),
    ):
        for kernel in ("linear", "rbf", "cosine"):
            fits = [ruptures.KernelCPD(kernel, min_size=12).fit(signal) for signal in inputs]
            for penalty in np.geomspace(0.1, 1000, 40):
                cuts = [np.array(fit.predict(pen=penalty)[:-1]) / 10 for fit in fits]
                peers[f"{kernel} kernel, {scaling}, penalty {penalty:.2g}"] = boundary_f1(cuts, published)
    best = max(peers, key=lambda name: peers[name])
    measured = f"{ours:.2f}; ruptures {peers[best]:.2f} ({best})"
    yield Figure("Boundary F1 with no library", measured, "0.8, and above ruptures", ours >= 0.8 and ours > peers[best])


def scores(takes: list[Features]) -> Iterator[Figure]:
    rows = []
    for library in (None, discover(kinemime.Library(), takes)):
        made = [transcribe_features(take, library=library) for take in takes]
        misses = np.concatenate(
            [play(score, take.time).values - take.values for score, take in zip(made, takes, strict=True)]
        )
        error = np.degrees(np.mean([np.linalg.norm(misses[:, SLICES[part]], axis=1) for part in ADONIS]))
        sizes = np.sum(
            [(each.count_numbers(ADONIS), each.count_numbers(), len(each.to_text())) for each in made], axis=0
        )
        rows.append((*sizes.tolist(), error))
    (innate, innate_all, innate_bytes, innate_error), (ours, ours_all, ours_bytes, error) = rows
    yield Figure(
        "Exercises' scores with what was learned from them: numbers in the cues of Adonis's parts",
        f"{ours} at {error:.1f}°; innate only {innate} at {innate_error:.1f}° ({ours / innate:.0%})",
        "half, at no more error",
        bool(ours <= innate / 2 and error <= innate_error),
    )
    yield Figure("The same in all cues", f"{ours_all}; innate only {innate_all} ({ours_all / innate_all:.0%})")
    yield Figure(
        "Their files, with the primitives that they carry",
        f"{ours_bytes // 1000} kB; innate only {innate_bytes // 1000} kB",
    )


def generation(takes: list[Features]) -> Iterator[Figure]:
    """Both arms over two seconds, learned from one showing and played at 100 Hz. The DMP has 30 weights a channel."""
    channels = channels_of("arms")
    rows = []
    for shown in (as_example(between(take, start, start + 2)) for take in takes for start in (1, 6, 11, 16)):
        primitive = kinemime.Library().with_examples({"move": [shown]})["move"].primitive
        if primitive.rhythmic:
            continue
        seconds = float(shown.time[-1])
        wanted = shown.values[:, channels]
        times = np.arange(0, seconds + 0.005, 0.01)
        cue = kinemime.Cue(0, seconds, "arms", "move")
        dmp = DMP(len(channels), seconds, dt=0.01, n_weights_per_dim=30)
        dmp.imitate(shown.time, wanted)
        dmp.configure(start_y=wanted[0], goal_y=wanted[-1])

        def ours(primitive=primitive, cue=cue, times=times):
            return primitive.play(cue, State(REST, REST)).at(times)[:2]

        row = []
        for generate in (ours, dmp.open_loop):
            at, values = generate()
            start = time.process_time()
            for _ in range(20):
                generate()
            row.append((time.process_time() - start) / 20 * 1e3)
            played = np.column_stack([np.interp(shown.time, at, column) for column in values.T])
            row.append(np.degrees(np.abs(played - wanted).mean()))
        rows.append(row)
    ours_ms, error, dmp_ms, dmp_error = np.mean(rows, axis=0)
    measured = f"{ours_ms:.2f} ms at {error:.2f}°; DMP {dmp_ms:.2f} ms at {dmp_error:.2f}°: {dmp_ms / ours_ms:.0f}x"
    yield Figure(
        "Generating a movement", measured, "10x, at no more error", bool(dmp_ms >= 10 * ours_ms and error <= dmp_error)
    )


def long_recordings(takes: list[Features]) -> Iterator[Figure]:
    """Each in a process of its own, from features at 30 Hz on."""
    costs = []
    for hours in (1, 10):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            costs.append(process.submit(_learn_from_hours, hours, list(map(thinned_to_rate, takes))).result())
    (seconds, megabytes, count), (long_seconds, long_megabytes, long_count) = costs
    measured = f"{seconds:.1f} s, {megabytes:.0f} MB, {count} primitives"
    yield Figure("Learning from an hour", measured, "under 30 s and 2 GB", seconds < 30 and megabytes < 2000)
    measured = f"{long_seconds:.0f} s, {long_megabytes:.0f} MB, {long_count} primitives"
    yield Figure(
        "Learning from ten hours", measured, "linear", long_seconds < 11 * seconds and long_megabytes < 10 * megabytes
    )


def _learn_from_hours(hours: int, takes: list[Features]) -> tuple[float, float, int]:
    """Hour-long recordings of the takes in random order, each time at another tempo and size and held differently."""
    random = np.random.default_rng(0)

    def hour() -> Features:
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < 30 * 3600:
            values = takes[random.integers(len(takes))].values
            values = values[np.arange(0, len(values) - 1, random.uniform(0.85, 1.15)).round().astype(int)]
            parts.append(REST + random.uniform(0.9, 1.1) * (values - REST) + random.normal(0, 0.04, len(REST)))
        return Features(np.arange(30 * 3600) / 30, np.concatenate(parts)[: 30 * 3600])

    discover(kinemime.Library(), takes[:1])
    start = time.process_time()
    library = discover(kinemime.Library(), (hour() for _ in range(hours)))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, len(library)
