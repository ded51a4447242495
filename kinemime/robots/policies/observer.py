"""Builds a network's input at each step, as its layout says."""

from collections import deque

import numpy as np

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.robots.policies.layout import Block, Layout, Term
from kinemime.robots.policies.terms import TERMS, Situation


class Observer:
    """It remembers earlier steps, so each run needs a new one. `first` is the situation that the run starts in."""

    def __init__(self, layout: Layout, first: Situation) -> None:
        self._blocks = [_BlockHistory(layout, block, first) for block in layout.observations]

    def observe(self, situation: Situation) -> Array:
        return np.concatenate([row for block in self._blocks for row in block.advance(situation)])


class _BlockHistory:
    def __init__(self, layout: Layout, block: Block, first: Situation) -> None:
        self._terms = [_ScaledTerm(layout, term, first) for term in block.terms]
        self._history = block.history
        length = block.history + block.delay
        self._rows = deque([self._row(first) * (block.padding == "first")] * length, length)

    def advance(self, situation: Situation) -> list[Array]:
        self._rows.append(self._row(situation))
        return list(self._rows)[: self._history]

    def _row(self, situation: Situation) -> Array:
        return np.concatenate([term.value(situation) for term in self._terms])


class _ScaledTerm:
    def __init__(self, layout: Layout, term: Term, first: Situation) -> None:
        if term.name not in TERMS:
            raise UnknownNameError("observation", term.name, TERMS)
        self._compute = TERMS[term.name]
        width = len(self._compute(first))
        if max(term.pick or [0]) >= width:
            raise InputError(f"{term.name} has {width} numbers. Pick from 0 to {width - 1}.")
        self._pick = np.array(term.pick or range(width))
        self._low, self._high = term.clip or (-np.inf, np.inf)
        by_name = isinstance(term.scale, dict)
        self._scale = (
            layout.per_joint(f"The scale of {term.name}", term.scale, 1.0) if by_name else np.array(term.scale)
        )
        if self._scale.size not in (1, len(self._pick)):
            raise InputError(f"{term.name} has {len(self._pick)} numbers and {self._scale.size} scales. Match them.")

    def value(self, situation: Situation) -> Array:
        return np.minimum(np.maximum(self._compute(situation)[self._pick], self._low), self._high) * self._scale
