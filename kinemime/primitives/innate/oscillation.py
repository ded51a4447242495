"""The oscillation primitive: a periodic movement about a centre, whose phase, size and centre may drift."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.innate_codebook import PERIODIC_WINDOWS
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, rounded_list
from kinemime.primitives.innate.adaptive_oscillator import AdaptiveOscillator
from kinemime.primitives.innate.cycle_detection import PeriodicSpan, find_periodic_spans
from kinemime.primitives.innate.error_bounds import ROUNDING_MARGIN
from kinemime.primitives.innate.oscillation_fit import fit_oscillation
from kinemime.primitives.innate.oscillation_model import CENTRE, PHASE, SIZE, evaluate
from kinemime.primitives.innate.protocol import (
    PREDICTED_SECONDS,
    Fit,
    InnatePrimitive,
    LivePart,
    Predictor,
    Preset,
    Stretch,
    Windows,
)

if TYPE_CHECKING:
    from kinemime.primitives.innate.parameters import Parameters

ARM_OVERLAP = 3  # how many windows of one length each frame is classified in, offline
OTHER_OVERLAP = 2

_KNOTS_PER_WAVE = 12
_OFFLINE_PARTS = ("arm", "hand", "hands", "leg", "legs", "trunk", "head")
_LIVE_PARTS = ("arm", "trunk", "head")  # the nearest-neighbour predictor covers the legs for far less work
_FEWEST_LIVE_FRAMES = 8
_RELOCK_LOG_RATIO = 0.4  # a live window whose frequency is this far from the oscillator's starts a new one


class Oscillation(InnatePrimitive):
    name = "oscillation"
    colour = (245, 150, 40)
    match_order = 1
    is_periodic = True
    editable = ("frequency",)
    presets: ClassVar[Mapping[str, Preset]] = {
        "swing": Preset(2, "arms", {"frequency": 1.5, "amplitude": [0, 0, 0, 0.5], "center": [0.3, -0.2, 0, 1.5]}),
        "nod the head": Preset(2, "head", {"frequency": 1.5, "amplitude": [0, 0.25, 0], "center": [0, 0, 0]}),
    }

    def schema(self) -> "type[Parameters]":
        from pydantic import Field, model_validator

        from kinemime.primitives.innate.parameters import Numbers, Parameters, StrictModel

        class Tone(StrictModel):
            amplitude: Numbers
            phase: Numbers = Field([], description="Radians of a sine at the cue's start.")

            def tone_rows(self, prefix: str) -> dict[str, list[Any]]:
                return {
                    prefix + name: getattr(self, name)
                    for name in ("amplitude", "phase")
                    if name in self.model_fields_set
                }

        class Oscillation(Parameters, Tone):
            frequency: float = Field(gt=0, le=30, description="Hertz.")
            center: Numbers = Field([], description="By default, where the part is.")
            overtones: list[Tone] = Field(
                [], max_length=16, description="At twice the frequency, three times, and so on."
            )
            drift: list[Numbers] = Field(
                [],
                min_length=2,
                description="Rows spread evenly over the cue: cycles ahead, size, then the centre's offset.",
            )

            @model_validator(mode="after")
            def _drift_has_timing_and_size(self) -> Self:
                if any(None in row[:2] or len(row) != len(self.drift[0]) for row in self.drift):
                    raise ValueError(
                        "drift rows are equally long, and each starts with two numbers: cycles ahead and size"
                    )
                return self

            def rows(self) -> dict[str, list[Any]]:
                rows = self.tone_rows("") | ({"center": self.center} if "center" in self.model_fields_set else {})
                for index, tone in enumerate(self.overtones):
                    rows |= tone.tone_rows(f"overtone {index + 1}'s ")
                return rows | ({"each drift row, after its first two,": self.drift[0][2:]} if self.drift else {})

            def hertz(self) -> float:
                return self.frequency

            def harmonics(self) -> int:
                return 1 + len(self.overtones)

        return Oscillation

    def play(self, cue: Cue, entry: State) -> Path:
        parameters = cue.parameters
        frequency = parameters["frequency"]
        tones = [parameters, *parameters.get("overtones", ())]
        amplitude = np.array([cue.numbers(tone["amplitude"]) for tone in tones])
        phase = np.array(
            [cue.numbers(tone["phase"]) if "phase" in tone else np.zeros(amplitude.shape[1]) for tone in tones]
        )
        shape = np.stack([amplitude * np.sin(phase), amplitude * np.cos(phase)], axis=1).reshape(2 * len(tones), -1)

        drift = np.zeros((len(parameters.get("drift", (0, 0))), CENTRE + shape.shape[1]))
        drift[:, SIZE] = 1.0
        if "drift" in parameters:
            rows = np.array(parameters["drift"], np.float64)
            drift[:, :CENTRE] = rows[:, :CENTRE]
            drift[:, CENTRE:] = cue.numbers(rows[:, CENTRE:])
        drift[:, PHASE] += np.linspace(0, frequency * cue.duration, len(drift))
        if "center" in parameters:
            drift[:, CENTRE:] += cue.numbers(parameters["center"])
        elif not cue.add:
            drift[:, CENTRE:] += entry.value

        knots = 2 + max(int(cue.duration * frequency * len(tones) * _KNOTS_PER_WAVE), 3 * len(drift))
        return _sampled(shape, drift, cue.start, cue.duration, knots)

    def is_steady(self, cue: Cue) -> bool:
        return "drift" not in cue.parameters

    def match(self, stretch: Stretch) -> Iterator[Fit]:
        """Fits each periodic span, longest first. One that does not fit is tried again as two halves."""
        if not stretch.part.endswith(_OFFLINE_PARTS):
            return
        # A wave is worth naming even where reaches would be shorter; a wobble of the wrist is not.
        is_arm = stretch.part.endswith("arm")
        fewest_cycles = 1.9 if is_arm else 3.4
        most_rows_a_cycle = 4.0 if is_arm else 1.0
        path = attended_path(stretch.part, stretch.values)
        overlap = ARM_OVERLAP if is_arm else OTHER_OVERLAP
        waiting = find_periodic_spans(stretch.time, path, stretch.borders, stretch.tolerance, fewest_cycles, overlap)[
            ::-1
        ]
        tried = set()
        while waiting:
            span = waiting.pop()
            for first, last in stretch.free_runs(span.first, span.last):
                cycles = span.cycles[first - span.first : last - span.first + 1]
                if cycles[-1] - cycles[0] < fewest_cycles or (first, last) in tried:
                    continue
                tried.add((first, last))
                if fit := self._fit(stretch, PeriodicSpan(first, last, cycles, span.confidence), most_rows_a_cycle):
                    yield fit
                else:
                    half = int(np.searchsorted(cycles, np.round(cycles[0] + cycles[-1]) / 2))
                    waiting.append(PeriodicSpan(first + half, last, cycles[half:], span.confidence))
                    waiting.append(PeriodicSpan(first, first + half, cycles[: half + 1], span.confidence))

    def predictor(self, part: LivePart) -> Predictor | None:
        return _OscillationPredictor(part) if part.name.endswith(_LIVE_PARTS) else None

    def _fit(self, stretch: Stretch, span: PeriodicSpan, most_rows_a_cycle: float) -> Fit | None:
        frames = slice(span.first, span.last + 1)
        most_rows = min(most_rows_a_cycle, 1.25 * (span.cycles[-1] - span.cycles[0]))
        tolerance = stretch.tolerance * ROUNDING_MARGIN
        fitted = fit_oscillation(stretch.time[frames], stretch.values[frames], span.cycles, tolerance, most_rows)
        if fitted is None:
            return None
        shape, drift = fitted
        cue = stretch.cue(span.first, span.last, self.name, {}, span.confidence)
        cue = replace(cue, parameters=_parameters(shape, drift, cue.duration, stretch.decimals))
        return Fit(span.first, span.last, cue, _sampled(shape, drift, cue.start, cue.duration, knots=2))


class _OscillationPredictor(Predictor):
    """Keeps an adaptive oscillator locked to the part, for as long as one of its windows is periodic."""

    longest_window = PERIODIC_WINDOWS[-2]
    _is_locked = False
    _oscillator: AdaptiveOscillator

    def update(self, windows: Windows | None) -> bool:
        if windows:
            self._detect(windows)
        if self._is_locked:
            time, values = self.part.since(self._oscillator.window_start(self.part.time))
            self._is_locked = len(time) >= _FEWEST_LIVE_FRAMES and all(self.part.seen)
            if self._is_locked:
                self._oscillator.lock(time, values)
        return self._is_locked

    def couple(self, other: Self) -> None:
        self._oscillator.couple(other._oscillator)

    def forecast(self, time: float) -> list[float]:
        self._oscillator.extrapolate(PREDICTED_SECONDS)
        return self._oscillator.forecast(time).tolist()

    def parameters(self) -> dict[str, Any]:
        return _parameters(self._oscillator.shape, self._oscillator.drift, PREDICTED_SECONDS, decimals=4)

    def _detect(self, windows: Windows) -> None:
        if windows.periodic is None:
            self._is_locked = False
            return
        frequency = float(windows.matches.frequency[windows.periodic])
        if not self._is_locked or abs(math.log(self._oscillator.frequency / frequency)) > _RELOCK_LOG_RATIO:
            self._oscillator = AdaptiveOscillator(frequency, start=self.part.time - windows.lengths[windows.periodic])
            self._is_locked = True


def _sampled(shape: Array, drift: Array, start: float, duration: float, knots: int) -> Path:
    """A fit's path, at evenly spread knots, with rates by central differences."""
    fraction = np.linspace(0, 1, knots)
    step = 1e-5
    values = np.empty((3, knots, shape.shape[1]))
    nearby = np.concatenate([fraction, fraction + step / duration, fraction - step / duration])
    evaluate(nearby, shape, drift, values.reshape(3 * knots, -1))
    return Path(start + fraction * duration, values[0], (values[1] - values[2]) / (2 * step))


def _parameters(shape: Array, drift: Array, duration: float, decimals: int) -> dict[str, Any]:
    """A fit as a cue's parameters. There, drift is relative to the frequency, the mean size and the mean centre."""
    # The interquartile mean: a first swing that grows out of raising the arm is slow.
    paces = sorted((drift[1:, PHASE] - drift[:-1, PHASE]).tolist())
    middle = paces[len(paces) // 4 : len(paces) - len(paces) // 4]
    frequency = round(min(max(sum(middle) / len(middle) * len(paces) / duration, 0.01), 30.0), decimals + 1)
    size = drift[:, SIZE].mean()
    center = drift[:, CENTRE:].mean(axis=0)
    amplitude = np.hypot(shape[0::2], shape[1::2]) * size
    turns = (
        np.arctan2(shape[0::2], shape[1::2]) + math.tau * drift[0, PHASE] * np.arange(1, len(amplitude) + 1)[:, None]
    )
    phase = (turns + math.pi) % math.tau - math.pi
    tones = [
        {"amplitude": rounded_list(a, decimals), "phase": rounded_list(p, decimals)}
        for a, p in zip(amplitude, phase, strict=True)
    ]
    parameters = {"frequency": frequency, "center": rounded_list(center, decimals), **tones[0]}
    if tones[1:]:
        parameters["overtones"] = tones[1:]

    ahead = drift[:, PHASE] - drift[0, PHASE] - np.linspace(0, frequency * duration, len(drift))
    rows = np.column_stack([ahead, drift[:, SIZE] / size, drift[:, CENTRE:] - center])
    if len(rows) > 2 or np.ptp(rows[:, SIZE:], axis=0).any():
        parameters["drift"] = rounded_list(rows, decimals)
    return parameters
