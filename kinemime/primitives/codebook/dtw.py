"""Dynamic time warping (DTW) of a window against codewords, and the residuals after it.

A codeword is a row of states. Each sample takes one state, up to three beyond the last sample's. A rhythmic
codeword has a loop, whose last state leads on to its first as well as out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.codebook.windows import Flags, Floats

Integers = NDArray[np.int64]

LONGEST_STEP = 3
_UNREACHABLE = np.float32(1e30)
_WARP_COST = 0.1  # for a step one state off the even pace
_SKIP_COST = 0.6  # for each state left out at either end
# The range of scale in which a part's movement still counts as the same.
_SMALLEST_SCALE = 0.65
_LARGEST_SCALE = 1.5
_STAYING_WEIGHT = 0.2  # of a sample that stays in its state
_END_WEIGHT = 0.4  # of a sample in the first or last fifth: most gestures begin and end alike
_SLOW = 0.3  # of a codeword's mean squared displacement; a smaller one has little direction


class Alignment(NamedTuple):
    table: Floats  # each sample's least running cost in each state, `LONGEST_STEP` columns in
    steps: Floats  # (steps, states)
    ends: Integers  # (words,) the best last state, counted through the whole codebook
    costs: Array  # (words,) the mean along the best path, with what its warping costs


@kernel
def centre(samples: Floats, share: float, part_of: Integers, parts: int) -> tuple[Floats, Array, Array]:
    """The samples less a share of their mean, and for each part the mean square of those and its variance."""
    count, columns = samples.shape
    shifted = np.empty((count, columns), np.float32)
    sums = np.zeros((3, columns), np.float32)
    means = sums[0]
    mean_squares = sums[1]
    shift = sums[2]
    for sample in range(count):
        for column in range(columns):
            means[column] += samples[sample, column] / np.float32(count)
            mean_squares[column] += samples[sample, column] * samples[sample, column] / np.float32(count)
    squares = np.zeros(parts)
    variances = np.zeros(parts)
    for column in range(columns):
        variance = max(mean_squares[column] - means[column] ** 2, 0.0)
        shift[column] = share * means[column]
        variances[part_of[column]] += variance
        squares[part_of[column]] += variance + (means[column] - shift[column]) ** 2
    for sample in range(count):
        for column in range(columns):
            shifted[sample, column] = samples[sample, column] - shift[column]
    return shifted, squares, variances


@inner
def _step_costs(samples: int, starts: Integers, loops: Integers, unfinished: bool) -> Floats:
    """(steps, states): what a step into a state costs, beyond the least that its codeword's pace must."""
    costs = np.empty((LONGEST_STEP + 1, starts[-1]), np.float32)
    for word in range(len(loops)):
        first = starts[word]
        after = starts[word + 1]
        pace = 0.5 if unfinished else 0.75 if loops[word, 1] else min((after - first) / samples, 2.5)
        for step in range(LONGEST_STEP + 1):
            cost = _WARP_COST * ((step - pace) ** 2 - (pace % 1) * (1 - pace % 1))
            for state in range(first, after):
                costs[step, state] = cost if state - step >= first else _UNREACHABLE
    return costs


@inner
def _advance(last: Floats, steps: Floats, costs: Floats, bias: Floats, row: Floats) -> None:
    """All codewords lie in one long row, which compiles to vector instructions."""
    stay = steps[0]
    one = steps[1]
    two = steps[2]
    three = steps[3]
    for state in range(len(row)):
        near = min(last[state + 3] + stay[state], last[state + 2] + one[state])
        far = min(last[state + 1] + two[state], last[state] + three[state])
        row[state] = min(near, far) + costs[state] + bias[state]


@inner
def fill_table(gram: Floats, bias: Floats, starts: Integers, loops: Integers, unfinished: bool) -> Alignment:
    """The DTW cost table against every codeword, where a sample in a state costs `gram + bias`."""
    samples = len(gram)
    steps = _step_costs(len(gram), starts, loops, unfinished)
    table = np.empty((samples, LONGEST_STEP + starts[-1]), np.float32)
    for word in range(len(loops)):
        for state in range(starts[word + 1] - starts[word]):
            at = starts[word] + state
            skipped = min(state, loops[word, 0]) / 4 if state < loops[word, 1] else state
            table[0, LONGEST_STEP + at] = gram[0, at] + bias[at] + _SKIP_COST * skipped
    for sample in range(samples):
        for column in range(LONGEST_STEP):
            table[sample, column] = _UNREACHABLE
        if not sample:
            continue
        _advance(table[sample - 1], steps, gram[sample], bias, table[sample, LONGEST_STEP:])
        for word in range(len(loops)):
            head = starts[word] + loops[word, 0]
            tail = starts[word] + loops[word, 1]
            for into in range(LONGEST_STEP if loops[word, 1] else 0):
                at = head + into
                least = _UNREACHABLE
                for step in range(into + 1, LONGEST_STEP + 1):
                    least = min(least, table[sample - 1, LONGEST_STEP + tail + into - step] + steps[step, tail - 1])
                least += gram[sample, at] + bias[at]
                table[sample, LONGEST_STEP + at] = min(table[sample, LONGEST_STEP + at], least)
    ends = np.zeros(len(loops), np.int64)
    costs = np.empty(len(loops))
    for word in range(len(loops)):
        states = starts[word + 1] - starts[word]
        costs[word] = math.inf
        for state in range(states):
            looping = loops[word, 1] > 0 and state >= loops[word, 0]
            skipped = (states - 1 - max(state, loops[word, 1] - 1)) / 4 if looping else states - 1 - state
            cost = table[samples - 1, LONGEST_STEP + starts[word] + state] + _SKIP_COST * skipped * (not unfinished)
            if state == 0 or cost / samples < costs[word]:
                ends[word] = starts[word] + state
                costs[word] = cost / samples
    return Alignment(table, steps, ends, costs)


@inner
def backtrack(aligned: Alignment, gram: Floats, bias: Floats, word: int, head: int, tail: int, path: Integers) -> float:
    """Fills in each sample's state on a codeword's best path, whose loop is `head:tail`. Returns its warping cost."""
    table = aligned.table
    steps = aligned.steps
    state = aligned.ends[word]
    total = 0.0
    for sample in range(len(path) - 1, -1, -1):
        path[sample] = state
        least = math.inf
        total += gram[sample, state] + bias[state]
        for step in range(LONGEST_STEP + 1 if sample else 0):
            for around in range(2 if path[sample] - step < head <= path[sample] < tail else 1):
                origin = path[sample] - step + around * (tail - head)
                cost = table[sample - 1, LONGEST_STEP + origin] + steps[step, tail - 1 if around else path[sample]]
                if cost < least:
                    least = cost
                    state = origin
    return aligned.costs[word] - total / len(path)


@inner
def fill_residuals(
    samples: Floats, states: Floats, paths: Integers, part_of: Integers, offset_share: float, out: Array
) -> None:
    """Fill (paths, 3, parts) with each part's mean squared difference, the codeword's spread and the squared offset.

    People hold themselves differently and make a gesture larger or smaller, so most of a constant offset and of a
    change in size is discounted.
    """
    count, columns = samples.shape
    for rank in range(len(paths)):
        sums = np.zeros((5, columns), np.float32)
        error_sums = sums[0]
        state_sums = sums[1]
        error_squares = sums[2]
        state_squares = sums[3]
        products = sums[4]
        for sample in range(count):
            row = samples[sample]
            state = states[paths[rank, sample]]
            for column in range(columns):
                error = row[column] - state[column]
                error_sums[column] += error
                error_squares[column] += error * error
                products[column] += error * state[column]
            for column in range(columns):
                state_sums[column] += state[column]
                state_squares[column] += state[column] * state[column]
        residual = out[rank, 0]
        spread = out[rank, 1]
        correlation = np.zeros(out.shape[2])
        for column in range(columns):
            part = part_of[column]
            error = error_sums[column] / count
            state_mean = state_sums[column] / count
            residual[part] += error_squares[column] / count - offset_share * error * error
            spread[part] += max(state_squares[column] / count - state_mean * state_mean, 0.0)
            out[rank, 2, part] += error * error
            correlation[part] += products[column] / count - error * state_mean
        for part in range(len(residual)):
            denominator = spread[part] + 0.5 * math.fabs(residual[part]) + 0.02
            scale_change = max(_SMALLEST_SCALE - 1, min(correlation[part] / denominator, _LARGEST_SCALE - 1))
            residual[part] = max(
                residual[part] - scale_change * (2 * correlation[part] - scale_change * denominator), 0.0
            )


@kernel
def cosine_distances(samples: Floats, states: Floats, paths: Integers, counted: Flags) -> Array:
    """How much the samples' directions of movement differ from the states' along each path: one less their mean cosine.

    `counted` is (paths, columns), and flags columns of displacement. A sample weighs by the states that it passes, so
    that hurrying through a stretch that does not fit hides nothing.
    """
    out = np.empty(len(paths))
    sums = np.empty((3, len(samples)))
    columns = np.empty(samples.shape[1], np.int64)
    for rank in range(len(paths)):
        count = 0
        slow = 1e-6
        for column in range(len(columns)):
            columns[count] = column
            count += counted[rank, column]
        for sample in range(len(samples)):
            correlation = 0.0
            sample_square = 0.0
            state_square = 0.0
            for index in range(count):
                seen = samples[sample, columns[index]]
                expected = states[paths[rank, sample], columns[index]]
                correlation += seen * expected
                sample_square += seen * seen
                state_square += expected * expected
            sums[0, sample] = correlation
            sums[1, sample] = sample_square
            sums[2, sample] = state_square
            slow += _SLOW * state_square / len(samples)
        cosines = 0.0
        weights = 0.0
        for sample in range(len(samples)):
            passed = paths[rank, min(sample + 1, len(samples) - 1)] - paths[rank, max(sample - 1, 0)]
            weight = _STAYING_WEIGHT + (passed / 2 if passed >= 0 else 1.0)  # the path steps back where a loop closes
            weight *= 1.0 if len(samples) // 5 <= sample < len(samples) - len(samples) // 5 else _END_WEIGHT
            lengths = math.sqrt((sums[1, sample] + slow) * (sums[2, sample] + slow))
            cosines += weight * (sums[0, sample] + slow) / lengths
            weights += weight
        out[rank] = 1 - cosines / weights
    return out
