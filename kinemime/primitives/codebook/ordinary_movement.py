"""The background model: codewords of ordinary movement, which a gesture has to fit better than to be named.

Each is the mean of a cluster of movements that were made from CMU's motion capture.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from kinemime.primitives.codebook.learned_codebook import Codeword

ORDINARY_MOVEMENT = Path(__file__).with_name("ordinary_movement.npz")


@cache
def ordinary_codewords() -> tuple[Codeword, ...]:
    with np.load(ORDINARY_MOVEMENT) as arrays:
        rows = zip(arrays["states"].astype(np.float32), arrays["attends"], arrays["knows"], strict=True)
    return tuple(Codeword(states, (0, 0), attends, knows) for states, attends, knows in rows)


def save_ordinary_codewords(words: Sequence[Codeword]) -> None:
    """The codewords are discrete, and of one length."""
    np.savez_compressed(
        ORDINARY_MOVEMENT,
        states=np.array([word.states for word in words]).round(2).astype(np.float16),
        attends=[word.attends for word in words],
        knows=[word.knows for word in words],
    )
    ordinary_codewords.cache_clear()
