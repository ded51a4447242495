"""The balance loop's settings. They are pure numbers that scale with the robot, so none needs tuning for one."""

from collections.abc import Callable
from dataclasses import dataclass

from kinemime.common.errors import InputError, UnknownNameError

PREDICTORS = ("none", "learned", "smith")
PASSIVE = 0.19


@dataclass(frozen=True)
class AnkleTuning:
    """Stiffness is in mgh, and damping in mgh over the pendulum's own rate. An estimator has a gain and a threshold."""

    stiffness: float = 2.0
    damping: float = 3.0
    rotation: tuple[float, float] = (1.0, 0.003)  # rad/s
    translation: tuple[float, float] = (0.8, 0.5)  # m/s²
    gravity: tuple[float, float] = (1.0, 0.0)  # rad
    contact: tuple[float, float] = (0.9, 0.001)  # rad
    contact_seconds: float = 1.0
    rotation_seconds: float = 0.0
    forgetting: float = 1.0  # 1/s
    passive: float = 0.0  # the ankle motors' own stiffness in all, which alone is not delayed


@dataclass(frozen=True)
class BalanceSettings:
    delay: float = 0.0  # seconds added to what the balance loop senses
    predictor: str = "learned"  # what makes up for it: one of PREDICTORS
    # A tuning, or what gives one for the rate at which the body topples. By default, as firm as the delay allows.
    ankles: AnkleTuning | Callable[[float], AnkleTuning] | None = None
    may_step: bool = True
    smith_decay: float = 0.3  # how fast Smith's model forgets, in the pendulum's own rate

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= 1:
            raise InputError(f"The delay must be from 0 to 1000 ms, and {1000 * self.delay:g} is not.")
        if self.predictor not in PREDICTORS:
            raise UnknownNameError("predictor", self.predictor, PREDICTORS)

    def ankle_tuning(self, rate: float) -> AnkleTuning:
        """For a body that topples at this rate, in 1/s."""
        if callable(self.ankles):
            return self.ankles(rate)
        stiffness = 2 / (1 + (4 if self.predictor == "learned" else 10) * rate * self.delay)
        return self.ankles or AnkleTuning(stiffness, 1 + stiffness, passive=PASSIVE)


DEFAULT_BALANCE = BalanceSettings()
