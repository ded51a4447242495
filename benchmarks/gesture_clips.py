"""The labelled sets of gestures, and libraries that are learned from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

import kinemime
from benchmarks.figure import DATA
from kinemime.motion.features import Features, extract_features
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.recognition.offline_recognizer import recognize_features

SETS = {"UTD-MHAD": "utd_mhad", "MSR Action3D": "msr_action3d"}


@dataclass(eq=False)
class Clips:
    title: str
    motions: list[kinemime.Motion]
    names: np.ndarray
    people: np.ndarray

    @classmethod
    def read(cls, title: str) -> "Clips":
        files = sorted((DATA / "gestures" / SETS[title]).glob("*/*.csv"))
        names, people = np.array([(file.parent.name, file.name.split("_")[0]) for file in files]).T
        return cls(title, list(map(kinemime.load, files)), names, people)

    @cached_property
    def features(self) -> list[Features]:
        return [extract_features(motion, contacts=False) for motion in self.motions]

    @cached_property
    def examples(self) -> list[list[Features]]:
        return list(map(repetitions, self.features))

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(LeaveOneGroupOut().split(self.names, groups=self.people))

    @cached_property
    def libraries(self) -> list[kinemime.Library]:
        return [self.learn(shown) for shown, _ in self.folds]

    def learn(self, shown: Sequence[int]) -> kinemime.Library:
        examples: dict[str, list[Features]] = {}
        for index in shown:
            for example in self.examples[index]:
                examples.setdefault(str(self.names[index]), []).append(example)
        return kinemime.Library().with_examples(examples)

    def is_right(self, library: kinemime.Library, asked: np.ndarray) -> np.ndarray:
        found = [recognize_features(self.features[index], library, closed_set=True).label for index in asked]
        return self.names[asked] == found
