"""Balance calibration: from tables of sway on a tilting platform to a person's DEC parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinemime.calibration.balance.frequency_response import Response
from kinemime.calibration.balance.pendulum import NAMES, PERIOD, toppling_rate
from kinemime.calibration.balance.sway_fit import SwayFit, SwayModel, refine
from kinemime.calibration.balance.sway_network import SHIPPED_NETWORK, predict_parameters
from kinemime.calibration.body_model import DEFAULT_HEIGHT
from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.common.onnx_runtime import open_session
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.readers.sway_table import read_sway, sway_options
from kinemime.pipeline.formats.text.tables import write_table
from kinemime.robots.balance.person import TYPICAL, Person
from kinemime.robots.balance.prts import Prts

MAX_WINDOWS = 100
_MIN_BANDS = 6
_MIN_EXPLAINED = 0.75
TEST_TILTS = (Prts(1), Prts(2), Prts(4))
TEST_SECONDS = 160.0
_REST_SECONDS = 20.0
_NETWORK_STD = 0.35  # its error in its worst parameters, as a multiple of the prior's standard deviation


@dataclass(frozen=True, eq=False)
class SwayCalibration:
    person: Person
    responses: list[Response]
    initial_parameters: Array  # the network's estimate, before the fit
    fit: SwayFit
    notes: list[str]


def calibrate_balance(
    *tables: Path | str,
    height: float = DEFAULT_HEIGHT,
    eyes: str | None = None,
    tilt_degrees: float | None = None,
    network: Path = SHIPPED_NETWORK,
) -> SwayCalibration:
    """Identify a person's posture control. `height` is in metres. `eyes` and `tilt_degrees` are for tables of gains."""
    if not 0.8 <= height <= 2.5:
        raise InputError(f"The height must be from 0.8 to 2.5 metres, and {height:g} is not.")
    notes: list[str] = []
    responses = sorted(
        (response for table in tables for response in _read(Path(table), notes, eyes, tilt_degrees)),
        key=lambda each: each.speed,
    )
    names = ", ".join(map(str, tables))
    usable = {option for table in tables for option in sway_options(Path(table))}
    if eyes is not None and "eyes" not in usable:
        raise InputError(f"{names}: `eyes=` is for a table of gains with a column named eyes. Leave it out.")
    if tilt_degrees is not None and "tilt" not in usable:
        raise InputError(f"{names}: `tilt_degrees=` is for a table of gains that does not give the tilt. Leave it out.")
    if not 0 < len(responses) <= MAX_WINDOWS:
        raise InputError(f"{names}: These are {len(responses)} runs of the floor. Give from 1 to {MAX_WINDOWS}.")
    initial = _network_estimate(network, responses, height)
    fit = fit_sway(initial, SwayModel(responses, height))
    if fit.explained < _MIN_EXPLAINED:
        raise InputError(
            f"{names}: A standing person's response accounts for only {max(fit.explained, 0):.0%} of this one. Check "
            "that tilt and sway are in the right columns, in the same unit and on one clock, and positive the same way."
        )
    if responses[-1].speed < 1.4 * responses[0].speed:
        notes.append("One size of tilt cannot tell the rotation estimator's gain from its threshold. Add a second.")
    person = Person(
        toppling_rate=round(toppling_rate(height), 4),
        undetermined=tuple(name for name, known in zip(NAMES, fit.determined, strict=True) if not known),
        intervals=dict(zip(NAMES, fit.intervals.round(5).tolist(), strict=True)),
        **dict(zip(NAMES, fit.parameters.round(5).tolist(), strict=True)),
    )
    return SwayCalibration(person, responses, initial, fit, notes)


def fit_sway(initial: Array, model: SwayModel) -> SwayFit:
    """Refine the network's estimate. If that is unstable, as it may be for real people, start nearer a typical one."""
    typical = np.array([getattr(TYPICAL, name) for name in NAMES])
    starts = (initial + share * (typical - initial) for share in (0, 0.1, 0.25, 0.5))
    fit = refine(model, next(filter(model.is_stable, starts), typical), start_std=_NETWORK_STD)
    # Data that are matched far more closely than their errors need no help from the network.
    return refine(model, fit.parameters, start_std=_NETWORK_STD / fit.rms_residual) if fit.rms_residual < 0.5 else fit


def _read(path: Path, notes: list[str], eyes: str | None, degrees: float | None) -> list[Response]:
    """The responses that stand out from spontaneous sway at enough frequencies."""
    try:
        responses = read_sway(path, notes, eyes, degrees)
    except (BadFileError, UnknownNameError) as error:
        raise InputError(f"{path}: {error}") from None
    clear = [each.frequency[np.abs(each.sway) > 2.5 * each.error] for each in responses]
    kept = [
        response
        for response, hertz in zip(responses, clear, strict=True)
        if len(hertz) >= _MIN_BANDS and hertz[0] < 0.35 and hertz[-1] > 0.7 and response.speed > 1e-4
    ]
    if not kept:
        raise InputError(
            f"{path}: The sway follows the tilt at {max(map(len, clear))} frequencies, and it takes {_MIN_BANDS} "
            "from under 0.35 to over 0.7 Hz. "
            "Tilt the floor by a pseudo-random sequence, such as the stimulus of `kinemime calibrate balance`."
        )
    if len(kept) < len(responses):
        notes.append(f"{path}: {len(responses) - len(kept)} of its {len(responses)} runs are too faint, and left out.")
    return kept


def _network_estimate(network: Path, responses: Sequence[Response], height: float) -> Array:
    content = network.read_bytes()
    try:
        return predict_parameters(open_session(content, 1), responses, height)
    except Exception as error:  # onnxruntime's errors share no base
        raise InputError(f"{network}: This is not a sway network. Make one with: kinemime models train") from error


def write_stimulus(path: Path) -> float:
    """Write the tilt for a platform to play: a PRTS of each amplitude, and a rest after it. Returns its seconds."""
    run = np.minimum(np.arange(0, TEST_SECONDS + _REST_SECONDS, PERIOD), TEST_SECONDS)
    tilt = np.degrees(np.concatenate([*(each.angle(run) for each in TEST_TILTS), [0.0]]))
    write_table(path, ("time", "tilt_deg"), (np.arange(len(tilt), dtype=float) * PERIOD, tilt))
    return (len(tilt) - 1) * PERIOD
