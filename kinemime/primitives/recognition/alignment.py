"""Lines a window up with codewords by dynamic programming, and measures what is left over.

A codeword is a row of states. Each sample takes one state, up to three beyond the last sample's. A rhythmic
codeword has a loop, whose last state leads on to its first as well as out.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.compiled import inner, kernel
from kinemime.motion.geometry import Array
from kinemime.primitives.recognition.windows import Floats

Integers = NDArray[np.int64]

LONGEST_STEP = 3
NEVER = np.float32(1e30)
_WARP_COST = 0.1  # for a step one state off the even pace
_SKIP_COST = 0.6  # for each state left out at either end
_SMALLEST, _LARGEST = 0.65, 1.5  # the sizes at which a part's movement is still the same


@inner
def step_costs(pace: float) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """What steps of 0 to 3 states cost, beyond the least that this many states a sample must."""
    least = (pace % 1) * (1 - pace % 1)
    return (
        np.float32(_WARP_COST * (pace**2 - least)),
        np.float32(_WARP_COST * ((1 - pace) ** 2 - least)),
        np.float32(_WARP_COST * ((2 - pace) ** 2 - least)),
        np.float32(_WARP_COST * ((3 - pace) ** 2 - least)),
    )


@inner
def _fill(gram: Floats, bias: Floats, first: int, states: int, loop: Integers, unfinished: bool, table: Floats) -> int:
    """Each sample's least running cost in each state, `LONGEST_STEP` columns in. Returns the best last state."""
    steps = step_costs(_pace(len(gram), states, loop, unfinished))
    for state in range(states):
        skipped = _SKIP_COST * (min(state, loop[0]) / 4 if state < loop[1] else state)
        table[0, LONGEST_STEP + state] = gram[0, first + state] + bias[state] + skipped
    for sample in range(1, len(gram)):
        last, row, costs = table[sample - 1], table[sample, LONGEST_STEP:], gram[sample, first:]
        same, one, two = last[3:], last[2:], last[1:]
        for state in range(states):
            best = min(
                min(same[state] + steps[0], one[state] + steps[1]), min(two[state] + steps[2], last[state] + steps[3])
            )
            row[state] = best + costs[state] + bias[state]
        if loop[1]:
            for state in range(loop[0], loop[0] + LONGEST_STEP):
                for step in range(state - loop[0] + 1, LONGEST_STEP + 1):
                    around = same[state - step + loop[1] - loop[0]] + steps[step]
                    row[state] = min(row[state], around + costs[state] + bias[state])
    row, end = table[len(gram) - 1, LONGEST_STEP:], 0
    for state in range(states):
        if not unfinished:
            looping = loop[1] > 0 and state >= loop[0]
            row[state] += _SKIP_COST * ((states - 1 - max(state, loop[1] - 1)) / 4 if looping else states - 1 - state)
        if row[state] < row[end]:
            end = state
    return end


@inner
def _pace(samples: int, states: int, loop: Integers, unfinished: bool) -> float:
    if unfinished:
        return 0.5
    return 0.75 if loop[1] else min(states / samples, 2.5)


@inner
def _trace(table: Floats, states: int, loop: Integers, unfinished: bool, end: int, path: Integers) -> None:
    steps = step_costs(_pace(len(path), states, loop, unfinished))
    path[-1] = end
    for sample in range(len(path) - 1, 0, -1):
        state, least = path[sample], NEVER * 2
        for step in range(LONGEST_STEP + 1):
            for around in range(2 if loop[1] and state - step < loop[0] <= state else 1):
                origin = state - step + around * (loop[1] - loop[0])
                if table[sample - 1, LONGEST_STEP + origin] + steps[step] < least:
                    least, path[sample - 1] = table[sample - 1, LONGEST_STEP + origin] + steps[step], origin


@inner
def _new_table(samples: int, starts: Integers) -> Floats:
    longest = 0
    for word in range(len(starts) - 1):
        longest = max(longest, starts[word + 1] - starts[word])
    table = np.empty((samples, LONGEST_STEP + longest), np.float32)
    for sample in range(samples):
        for column in range(LONGEST_STEP):
            table[sample, column] = NEVER
    return table


@kernel
def centre(samples: Floats, share: float, part_of: Integers, parts: int) -> tuple[Floats, Array, Array]:
    """The samples less a share of their mean, and for each part the mean square of those and its variance."""
    count, columns = samples.shape
    shifted, sums = np.empty((count, columns), np.float32), np.zeros((3, columns), np.float32)
    means, mean_squares, shift = sums[0], sums[1], sums[2]
    for sample in range(count):
        for column in range(columns):
            means[column] += samples[sample, column] / np.float32(count)
            mean_squares[column] += samples[sample, column] * samples[sample, column] / np.float32(count)
    squares, variances = np.zeros(parts), np.zeros(parts)
    for column in range(columns):
        variance = max(mean_squares[column] - means[column] ** 2, 0.0)
        shift[column] = share * means[column]
        variances[part_of[column]] += variance
        squares[part_of[column]] += variance + (means[column] - shift[column]) ** 2
    for sample in range(count):
        for column in range(columns):
            shifted[sample, column] = samples[sample, column] - shift[column]
    return shifted, squares, variances


@kernel
def least_costs(gram: Floats, bias: Floats, starts: Integers, loops: Integers, unfinished: bool) -> Array:
    """The mean of `gram + bias` along each codeword's best path, with what its warping costs."""
    table, costs = _new_table(len(gram), starts), np.empty(len(loops))
    for word in range(len(loops)):
        first = starts[word]
        end = _fill(gram, bias[first:], first, starts[word + 1] - first, loops[word], unfinished, table)
        costs[word] = table[len(gram) - 1, LONGEST_STEP + end] / len(gram)
    return costs


@kernel
def best_paths(
    gram: Floats, bias: Floats, starts: Integers, loops: Integers, unfinished: bool, words: Integers
) -> tuple[Integers, Array]:
    """For the chosen codewords: each sample's state, counted through the whole codebook, and the cost of warping."""
    table, paths, warps = (
        _new_table(len(gram), starts),
        np.zeros((len(words), len(gram)), np.int64),
        np.empty(len(words)),
    )
    for rank in range(len(words)):
        word, path = words[rank], paths[rank]
        first, states = starts[word], starts[word + 1] - starts[word]
        end = _fill(gram, bias[first:], first, states, loops[word], unfinished, table)
        _trace(table, states, loops[word], unfinished, end, path)
        total = float(table[len(gram) - 1, LONGEST_STEP + end])
        for sample in range(len(gram)):
            path[sample] += first
            total -= gram[sample, path[sample]] + bias[path[sample]]
        warps[rank] = total / len(gram)
    return paths, warps


@kernel
def leftovers(
    samples: Floats, states: Floats, paths: Integers, part_of: Integers, offset_share: float, out: Array
) -> None:
    """Fill (paths, 2, parts) with each part's mean squared difference, and with the codeword's own spread.

    People hold themselves differently and make a gesture larger or smaller, so most of a constant offset and of a
    change in size is forgiven.
    """
    count, columns = samples.shape
    for rank in range(len(paths)):
        sums = np.zeros((5, columns), np.float32)
        misses, places, miss_squares, place_squares, products = sums[0], sums[1], sums[2], sums[3], sums[4]
        for sample in range(count):
            row, state = samples[sample], states[paths[rank, sample]]
            for column in range(columns):
                miss = row[column] - state[column]
                misses[column] += miss
                miss_squares[column] += miss * miss
                products[column] += miss * state[column]
            for column in range(columns):
                places[column] += state[column]
                place_squares[column] += state[column] * state[column]
        left, spread, along = out[rank, 0], out[rank, 1], np.zeros(out.shape[2])
        for column in range(columns):
            part, miss, place = part_of[column], misses[column] / count, places[column] / count
            left[part] += miss_squares[column] / count - offset_share * miss * miss
            spread[part] += max(place_squares[column] / count - place * place, 0.0)
            along[part] += products[column] / count - miss * place
        for part in range(len(left)):
            stiffness = spread[part] + 0.5 * math.fabs(left[part]) + 0.02
            growth = max(_SMALLEST - 1, min(along[part] / stiffness, _LARGEST - 1))
            left[part] = max(left[part] - growth * (2 * along[part] - growth * stiffness), 0.0)
