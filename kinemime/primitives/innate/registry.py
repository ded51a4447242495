"""The innate primitives, by name. Playing, transcription, the live path, the schema and the displays all read this."""

from kinemime.primitives.innate.gait import Gait
from kinemime.primitives.innate.oscillation import Oscillation
from kinemime.primitives.innate.posture import Posture
from kinemime.primitives.innate.protocol import InnatePrimitive, WholeBodyPrimitive
from kinemime.primitives.innate.reach import Reach

INNATE: dict[str, InnatePrimitive] = {each.name: each for each in (Reach(), Oscillation(), Posture(), Gait())}


def register(primitive: InnatePrimitive) -> None:
    """Add a primitive for the rest of this process. An Imitator knows those that were registered before it was made."""
    if primitive.name in INNATE:
        raise ValueError(f"There is already an innate primitive {primitive.name!r}. Give this one another name.")
    INNATE[primitive.name] = primitive


def whole_body_primitives() -> list[WholeBodyPrimitive]:
    return [primitive for primitive in INNATE.values() if isinstance(primitive, WholeBodyPrimitive)]


def cue_name(learned: str) -> str:
    """What cues call a learned primitive: its own name, unless an innate one has that."""
    return f"{learned} (learned)" if learned in INNATE else learned
