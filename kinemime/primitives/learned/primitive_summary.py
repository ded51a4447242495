"""A summary of a learned gesture, as JSON."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinemime.primitives.learned.gesture import Gesture


def describe(gesture: "Gesture") -> dict[str, Any]:
    primitive = gesture.primitive
    return {
        "name": gesture.name,
        "kind": "rhythmic" if primitive.rhythmic else "discrete",
        "duration": round(primitive.duration, 3),
        "parts": gesture.parts,
        "examples": gesture.shown,
        "modes": len(primitive.modes),
        **({"sequence": gesture.sequence} if gesture.sequence else {}),
        **({"layers": gesture.layers} if gesture.layers else {}),
        **({"variant_of": gesture.variant_of} if gesture.variant_of else {}),
    }
