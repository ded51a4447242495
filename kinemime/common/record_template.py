"""Quick copies of a large record that is mostly zeros."""

from typing import Generic, TypeVar, cast

import numpy as np

from kinemime.common.records import Records

Element = TypeVar("Element")


class RecordTemplate(Generic[Element]):
    """Keeps only the 64-bit words that are not zero, so that a copy leaves the other pages untouched."""

    def __init__(self, records: Records[Element]) -> None:
        words = np.asarray(records).view(np.uint64)
        self._length = len(records)
        self._dtype = np.asarray(records).dtype
        self._indices = np.flatnonzero(words)
        self._words = words[self._indices]

    def copy(self) -> Records[Element]:
        records = np.zeros(self._length, self._dtype)
        records.view(np.uint64)[self._indices] = self._words
        return cast(Records[Element], records)
