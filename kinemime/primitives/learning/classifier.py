"""The discriminative codebook as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.features import Features, extract_features
from kinemime.primitives.codebook.learned_codebook import BODY, Layout
from kinemime.primitives.codebook.lvq import ALL_STAGES, Stages, averaged_seed, train
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.examples import as_example
from kinemime.primitives.learned.seeds import seed_codeword
from kinemime.primitives.recognition.open_set_classifier import closed_set_odds


class CodebookClassifier(ClassifierMixin, BaseEstimator):
    """One codeword for each class, matched by time warping under a learned metric and trained by LVQ.

    `X` is a list of `Motion` or `Features`, matched just as a library matches them; or an array of any series,
    (samples, frames, columns); or plain vectors, (samples, columns).

    `metric` learns the metric. `lvq_rounds` of learning vector quantization move the codewords apart. For motions,
    `attention` aligns each gesture by its own limbs alone. `centring` is the share of a series' constant offset
    that is discounted.
    """

    def __init__(
        self,
        metric: bool = True,
        lvq_rounds: int = ALL_STAGES.lvq_rounds,
        attention: bool = True,
        centring: float = BODY.centring,
    ) -> None:
        self.metric = metric
        self.lvq_rounds = lvq_rounds
        self.attention = attention
        self.centring = centring

    def fit(self, X: Any, y: Any) -> Self:
        self.takes_motions_ = _is_motions(X)
        if self.takes_motions_:
            y = column_or_1d(y)
            check_consistent_length(X, y)
            features = [as_example(each) or each for each in _features(X)]
            windows = list(map(Window.of, features))
            layout = replace(BODY, centring=self.centring)
        else:
            X, y = validate_data(self, X, y, allow_nd=True, dtype=np.float64)
            flat = X.reshape(-1, X.shape[-1])
            self.mean_ = flat.mean(axis=0)
            self.scale_ = float(np.sqrt(flat.var(axis=0).sum() / 2)) or 1.0
            windows = self._windows(X)
            layout = Layout(np.zeros(X.shape[-1], np.int64), np.zeros(1, np.bool_), self.centring * (X.ndim > 2))
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        members = [np.flatnonzero(labels == label) for label in range(len(self.classes_))]
        examples = [[windows[index] for index in own] for own in members]
        if self.takes_motions_:
            seeds = [seed_codeword([features[i] for i in own], [windows[i] for i in own]) for own in members]
        else:
            seeds = list(map(averaged_seed, examples))
        stages = Stages(self.attention and self.takes_motions_, self.metric, self.lvq_rounds)
        self.codebook_ = train(seeds, examples, layout, stages)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        if self.takes_motions_ != _is_motions(X):
            raise ValueError(
                f"It was fitted on {'motions' if self.takes_motions_ else 'arrays'}; give it the same kind."
            )
        if self.takes_motions_:
            windows = list(map(Window.of, _features(X)))
        else:
            windows = self._windows(validate_data(self, X, allow_nd=True, dtype=np.float64, reset=False))
        probabilities = np.zeros((len(windows), len(self.classes_)))
        for row, window in zip(probabilities, windows, strict=True):
            match = self.codebook_.match(window)
            row[match.words] = closed_set_odds(match)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _windows(self, X: Array) -> list[Window]:
        if X.ndim > 3 or X.shape[-1] != len(self.mean_):
            raise ValueError(
                f"Expected (samples, frames, {len(self.mean_)}) or (samples, {len(self.mean_)}), got {X.shape}."
            )
        series = np.ascontiguousarray((X - self.mean_) / self.scale_, np.float32).reshape(len(X), -1, X.shape[-1])
        return [Window(np.arange(len(rows), dtype=np.float64), rows, np.ones(1, np.bool_)) for rows in series]


def _is_motions(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Motion | Features)


def _features(X: Sequence[Motion | Features]) -> list[Features]:
    return [extract_features(each, contacts=False) if isinstance(each, Motion) else each for each in X]
