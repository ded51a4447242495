"""Cross-validation: how well the gestures are told apart in examples that were not learned from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.common.progress import Progress, no_progress
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import BODY
from kinemime.primitives.codebook.lvq import train
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.library import MOST_EXAMPLES, thinned
from kinemime.primitives.learned.seeds import seed_codeword

_FOLDS = 5
_MOST_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Labelled:
    source: str
    name: str
    performer: str | None
    examples: tuple[Features, ...]  # the repetitions in it


@dataclass(frozen=True)
class Validation:
    by_performer: bool
    sources: tuple[str, ...]
    true: tuple[str, ...]
    predicted: tuple[str, ...]

    @property
    def accuracy(self) -> float:
        return float(np.mean(np.array(self.true) == np.array(self.predicted)))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted({*self.true, *self.predicted}))

    @property
    def confusion(self) -> Integers:
        """(true, predicted) counts, in the order of `names`."""
        counts = Counter(zip(self.true, self.predicted, strict=True))
        return np.array([[counts[true, predicted] for predicted in self.names] for true in self.names], np.int64)

    def most_confused(self, count: int = 3) -> list[tuple[str, str, int]]:
        pairs = Counter(
            tuple(sorted(pair)) for pair in zip(self.true, self.predicted, strict=True) if pair[0] != pair[1]
        )
        return [(first, second, times) for (first, second), times in pairs.most_common(count)]


def cross_validate(files: Sequence[Labelled], seed: int = 0, progress: Progress = no_progress) -> Validation | None:
    """Leaves out each performer, or else a fifth of each gesture's files, in turn. None if nothing can be left out."""
    performers = sorted({file.performer for file in files if file.performer is not None})
    if len(performers) > 1:
        folds = [performers.index(file.performer or "") % _MOST_FOLDS for file in files]
    else:
        shuffled = sorted(np.random.default_rng(seed).permutation(len(files)), key=lambda index: files[index].name)
        folds = (np.argsort(shuffled) % _FOLDS).tolist()
    windows = [[Window.of(example) for example in file.examples] for file in files]
    results = []
    for done, fold in enumerate(sorted(set(folds))):
        progress("Cross-validating", done, len(set(folds)))
        shown: dict[str, list[tuple[Features, Window]]] = {}
        for file, own, its_fold in zip(files, windows, folds, strict=True):
            if its_fold != fold:
                shown.setdefault(file.name, []).extend(zip(file.examples, own, strict=True))
        if not shown:
            continue
        kept = [list(zip(*thinned(pairs, MOST_EXAMPLES), strict=True)) for pairs in shown.values()]
        codebook = train([seed_codeword(*pair) for pair in kept], [own for _, own in kept], BODY)
        for file, own, its_fold in zip(files, windows, folds, strict=True):
            if its_fold == fold and file.name in shown:
                results.append((file.source, file.name, list(shown)[codebook.match(own[0]).words[0]]))
    return Validation(len(performers) > 1, *zip(*sorted(results), strict=True)) if results else None
