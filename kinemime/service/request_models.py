"""What the requests of clients share. They name records by id, and never by a path."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from kinemime.primitives.learned.library import LONGEST_NAME
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES

DEFAULT_LIBRARY = "mine"  # the id of the library that gestures are taught into

# By pydantic's type of error.
_PREDICATES = {
    "missing": "is missing.",
    "extra_forbidden": "is not known here. Leave it out, or check its spelling.",
    "string_too_short": "is empty. Fill it in.",
    "string_too_long": "is too long. Use {max_length} characters at most.",
}

Id = Annotated[str, Field(max_length=40)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ImitationOptions(RequestModel):
    """What a conversion and a stream both take."""

    robot: Id | None = Field(default=None, description="By default, the server's own.")
    mirror: bool = False
    tolerance_degrees: float = Field(default=DEFAULT_TOLERANCE_DEGREES, ge=0, le=90)
    hands: bool = Field(default=False, description="Track the fingers too.")
    person: int | None = Field(
        default=None, ge=1, le=10_000, description="Whom to follow: they count up as they appear, and from the left."
    )
    cameras: Id | None = Field(default=None, description="A camera's calibration.")
    performer: Id | None = Field(default=None, description="A performer's calibration.")
    stretch: bool = Field(default=False, description="Widen the calibrated performer's range of motion to the robot's.")


def describe_validation_error(errors: list) -> str:
    """The most telling of pydantic's errors, as a sentence."""
    fault = min(errors, key=lambda fault: fault["type"] != "extra_forbidden")
    path = [str(part)[:40] for part in fault["loc"]]
    place = ".".join(path[1:] if path[:1] in (["body"], ["query"]) else path)
    subject = f"“{place}”" if place else "The request"
    if predicate := _PREDICATES.get(fault["type"]):
        return f"{subject} {predicate.format_map(fault.get('ctx', {}))}"
    reason = fault["msg"][:300].rstrip(".")
    before, _, rule = reason.partition(" should ")
    return f"{subject} must {rule}." if rule and " " not in before else f"{subject} cannot be used: {reason}."
