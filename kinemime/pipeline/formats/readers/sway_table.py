"""Tables of sway on a tilting floor: a recording over time, or gain and phase by frequency."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from kinemime.calibration.balance.frequency_response import (
    BAND_EDGES,
    SHORTEST_WINDOW,
    Complex,
    Response,
    measure_response,
    published_response,
    windows,
)
from kinemime.calibration.balance.pendulum import PERIOD, TRUNK_IN_LEAN
from kinemime.common.errors import UnknownNameError
from kinemime.common.geometry import Array
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.text.numbers import is_number
from kinemime.pipeline.formats.text.tables import (
    Header,
    find_header,
    read_cells,
    read_timed_columns,
    snake_case,
    time_column,
)
from kinemime.robots.balance.prts import Prts

MAX_SWAY_DURATION = 4 * 3600  # s
MAX_RESPONSE_ROWS = 10_000
_MIN_RATE = 8.0  # Hz
_MAX_GAP = 1.0  # s
_LARGEST_RADIANS = 0.3  # from peak to peak: no floor tilts this many radians, or so few degrees
_UNIT = r"(_angle)?(_(deg|degrees|rad|radians))?"
_PATTERNS = {
    "tilt": rf"((floor|platform|support|surface)_)?tilt{_UNIT}|(floor|platform|support|surface|stimulus){_UNIT}",
    "sway": rf"((com|body)_)?(sway|lean){_UNIT}|com{_UNIT}",
    "legs": rf"(lower_body|legs?)(_sway)?{_UNIT}",
    "trunk": rf"(upper_body|trunk)(_sway)?{_UNIT}",
    "frequency": r"(freq|frequency)(_hz)?",
    "gain": "gain",
    "phase": rf"phase{_UNIT}",
    "real": "real",
    "imag": "imag|imaginary",
    "size": r"(tilt_)?amplitude(_(deg|degrees))?",
    "segment": "segment",
    "eyes": "eyes",
}


def read_sway(path: Path, notes: list[str], eyes: str | None = None, degrees: float | None = None) -> list[Response]:
    """`eyes` picks rows of a table of responses, and `degrees` is the tilt of one that does not give it."""
    header = find_header(path, _names_sway)
    if header is None:
        raise BadFileError("No header names time, tilt and sway, or frequency_hz, gain and phase_deg. Add one.")
    columns = _columns(header.cells)
    if "frequency" in columns:
        return _published(path, header, columns, notes, eyes, degrees)
    return _recorded(path, header, columns, notes)


def sway_options(path: Path) -> set[str]:
    """Which of `eyes` and `tilt` act on this table. For one without a header, both: reading it will say so."""
    if (header := find_header(path, _names_sway)) is None:
        return {"eyes", "tilt"}
    columns = _columns(header.cells)
    wanted = {"eyes": "eyes" in columns, "tilt": "size" not in columns}
    return {name for name, acts in wanted.items() if acts and "frequency" in columns}


def _names_sway(cells: list[str]) -> bool:
    return len(_columns(cells).keys() & {"tilt", "frequency"}) > 0 and len(cells) > 2


def _role(name: str) -> str | None:
    return next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, snake_case(name))), None)


def _columns(cells: list[str]) -> dict[str, int]:
    return {role: at for at, cell in reversed(list(enumerate(cells))) if (role := _role(cell))}


def _stated_unit(cell: str) -> float | None:
    """The unit that a header cell names, in radians."""
    found = re.search(r"(?<![a-z])(deg|rad)|°", cell.lower())
    if not found:
        return None
    return 1.0 if found[1] == "rad" else np.pi / 180


def _recorded(path: Path, header: Header, columns: dict[str, int], notes: list[str]) -> list[Response]:
    has_segments = {"legs", "trunk"} <= columns.keys()
    if not (has_segments or "sway" in columns) or time_column(header) is None:
        raise BadFileError("Beside its tilt it needs the columns time and sway, or time, lower_body and upper_body.")
    wanted = [columns[role] for role in ("tilt", "sway", "legs", "trunk") if role in columns]
    wanted = wanted if has_segments else wanted[:2]
    time, values = read_timed_columns(path, header, wanted, None)
    seen = np.isfinite(values).all(axis=1)
    time = time[seen]
    values = values[seen]
    if len(time) < 2 or not SHORTEST_WINDOW - 0.2 <= np.ptp(time) <= MAX_SWAY_DURATION:
        lasts = np.ptp(time) if len(time) else 0
        raise BadFileError(f"Its angles span {lasts:.0f} s. Record from {SHORTEST_WINDOW:g} s to 4 hours.")
    steps = np.diff(time)
    rate = 1 / np.median(steps)
    if rate < _MIN_RATE:
        raise BadFileError(f"It has {rate:.1f} rows a second. Record at least {_MIN_RATE:g}.")
    units = [_stated_unit(header.cells[at]) for at in wanted]
    default_unit = next(filter(None, units), None) or (np.pi / 180 if np.ptp(values[:, 0]) > _LARGEST_RADIANS else 1.0)
    if not any(units):
        notes.append(f"{path}: By their size, its angles are in {'radians' if default_unit == 1 else 'degrees'}.")
    values = values * [unit or default_unit for unit in units]
    bend = values[:, -1] - values[:, -2] if has_segments else np.zeros_like(time)
    lean = values[:, 1] if "sway" in columns else values[:, 1] + TRUNK_IN_LEAN * bend

    responses = []
    for rows in np.split(np.arange(len(time)), np.flatnonzero(steps > _MAX_GAP) + 1):
        signals = [_resampled(time[rows], each[rows], rate) for each in (values[:, 0], lean, bend)]
        responses += [measure_response(*(each[window] for each in signals)) for window in windows(signals[0])]
    if not responses:
        raise BadFileError(
            f"Its floor never tilts for {SHORTEST_WINDOW:g} s on end at one size, without a gap. Record for longer."
        )
    return responses


def _resampled(time: Array, values: Array, rate: float) -> Array:
    """A sample every PERIOD. Faster ones are averaged, so that their noise does not alias."""
    span = min(max(int(rate * PERIOD), 1), len(values))
    time, values = (np.convolve(each, np.full(span, 1 / span), "valid") for each in (time - time[0], values))
    return np.interp(np.arange(time[0], time[-1] + 1 / rate, PERIOD), time, values)


def _published(
    path: Path, header: Header, columns: dict[str, int], notes: list[str], eyes: str | None, degrees: float | None
) -> list[Response]:
    pair = ("gain", "phase") if {"gain", "phase"} <= columns.keys() else ("real", "imag")
    if not set(pair) <= columns.keys():
        raise BadFileError("Beside its frequencies it needs the columns gain and phase_deg, or real and imag.")
    rows = [{role: cells[at] for role, at in columns.items()} for cells in read_cells(path, header, MAX_RESPONSE_ROWS)]
    rows = [row for row in rows if any(is_number(_decimal(row[role])) for role in ("frequency", *pair))]
    if "eyes" in columns:
        choices = sorted({row["eyes"].lower() for row in rows})
        if eyes is None and len(choices) > 1:
            notes.append(f"{path}: It has eyes {' and '.join(choices)}; this is {choices[0]}. `eyes=` picks another.")
        elif eyes is not None and eyes.lower() not in choices:
            raise UnknownNameError("row with eyes", eyes, choices)
        rows = [row for row in rows if row["eyes"].lower() == (eyes or choices[0]).lower()]
    if "size" not in columns and degrees is None:
        notes.append(
            f"{path}: It does not give the tilt's size, so 1° from peak to peak is assumed. `tilt_degrees=` sets it."
        )

    per_radian = 1j * (_stated_unit(header.cells[columns[pair[1]]]) or np.pi / 180)
    found: dict[float, dict[str, dict[float, complex]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        hertz, first, second = (_number(row[role]) for role in ("frequency", *pair))
        size = _number(row["size"]) if "size" in row else degrees or 1.0
        part = _role(row.get("segment", "sway"))
        if not 0.01 <= size <= 45:
            raise BadFileError(f"A tilt of {size:g}° cannot be. Give it in degrees, from peak to peak.")
        if part in ("sway", "legs", "trunk") and 0.01 <= hertz <= BAND_EDGES[-1]:
            if hertz in found[size][part]:
                raise BadFileError(f"It has two rows for {hertz:g} Hz. Keep one person and condition in a file.")
            found[size][part][hertz] = first * np.exp(second * per_radian) if pair[0] == "gain" else first + 1j * second
    if not found:
        raise BadFileError("No row has the sway of com, lower_body or upper_body under 2.5 Hz. Check its cells.")
    return [_response(size, parts) for size, parts in found.items()]


def _response(size: float, parts: dict[str, dict[float, complex]]) -> Response:
    both = parts["legs"].keys() & parts["trunk"].keys()
    frequency = sorted(both or parts["sway"])
    if not frequency:
        raise BadFileError("One segment does not show the centre of mass. Give both lower_body and upper_body, or com.")

    def of(part: str) -> Complex:
        return np.array([parts[part].get(hertz, 0j) for hertz in frequency])

    bend = of("trunk") - of("legs") if both else np.zeros_like(of("sway"))
    sway = of("legs") + TRUNK_IN_LEAN * bend if both else of("sway")
    return published_response(Prts(size).speed, np.array(frequency), sway, bend)


def _decimal(cell: str) -> str:
    return cell.replace(",", ".").replace("−", "-")


def _number(cell: str) -> float:
    if not (is_number(_decimal(cell)) and abs(number := float(_decimal(cell))) < 1e6):
        raise BadFileError(f"It holds {cell[:20]!r} where a number belongs. Correct it, or remove its row.")
    return number
