"""The balance loop's settings. They scale with the robot, so none needs tuning for a particular one."""

from collections.abc import Callable
from dataclasses import dataclass

from kinemime.common.errors import InputError, UnknownNameError

PREDICTORS = ("none", "learned", "smith")
PASSIVE_STIFFNESS = 0.19  # mgh


@dataclass(frozen=True)
class AnkleTuning:
    """The ankles' DEC modules. Stiffness is in mgh, and damping in mgh over the inverted pendulum's natural frequency.

    Each of the four estimators has a gain and a threshold. The units below are the thresholds'.
    """

    stiffness: float = 2.0
    damping: float = 3.0
    rotation: tuple[float, float] = (1.0, 0.003)  # rad/s
    translation: tuple[float, float] = (0.8, 0.5)  # m/s²
    gravity: tuple[float, float] = (1.0, 0.0)  # rad
    contact: tuple[float, float] = (0.9, 0.001)  # rad
    contact_seconds: float = 1.0  # the time constant of the contact estimator
    rotation_seconds: float = 0.0  # that of the rotation estimator
    forgetting: float = 1.0  # 1/s: how fast a sense of the true vertical corrects the rotation estimate
    passive: float = 0.0  # mgh: the ankle motors' own stiffness in all, which alone is not delayed


@dataclass(frozen=True)
class BalanceSettings:
    delay: float = 0.0  # seconds added to what the balance loop senses
    predictor: str = "learned"  # what makes up for it: one of PREDICTORS
    # A tuning, or a function from the body's natural frequency to one. By default, as stiff as the delay allows.
    ankles: AnkleTuning | Callable[[float], AnkleTuning] | None = None
    may_step: bool = True
    smith_decay: float = 0.3  # of the Smith predictor's model, in units of that natural frequency

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= 1:
            raise InputError(f"The delay must be from 0 to 1000 ms, and {1000 * self.delay:g} is not.")
        if self.predictor not in PREDICTORS:
            raise UnknownNameError("predictor", self.predictor, PREDICTORS)

    def ankle_tuning(self, omega: float) -> AnkleTuning:
        """For a body whose natural frequency as an inverted pendulum is `omega`, in 1/s."""
        if callable(self.ankles):
            return self.ankles(omega)
        stiffness = 2 / (1 + (4 if self.predictor == "learned" else 10) * omega * self.delay)
        return self.ankles or AnkleTuning(stiffness, 1 + stiffness, passive=PASSIVE_STIFFNESS)


DEFAULT_BALANCE = BalanceSettings()
