"""A live performer's place in the room, and their contacts: the features that a single pose does not give."""

import math

from kinemime.common.geometry import Array
from kinemime.motion.body import Pose
from kinemime.motion.channels import ROOT, SLICES
from kinemime.motion.live_contacts import LiveContacts

_LONGEST_GAP = 0.5  # seconds
# Hips that move further between two poses are someone else's, or their sensor was reset.
_LEAP = 0.3  # leg lengths,
_TOP_SPEED = 12.0  # and so many more each second


class LiveRoot:
    """The path starts at the origin. It leaves out where the performer went while unseen, as a robot cannot leap."""

    def __init__(self) -> None:
        self._contacts = LiveContacts()
        self._place = 0j  # leg lengths
        self._hips = 0j  # metres, when last seen
        self._seen_at = -math.inf

    def push(self, pose: Pose, values: Array) -> None:
        """Fill in the root's position and the floor's contacts among (channels,) features, NaN where unseen."""
        contacts = self._contacts
        touching = contacts.push(pose)
        values[SLICES["foot_contacts"]] = touching[:2]
        values[SLICES["floor_contacts"]] = touching[2:]
        x, y, z = contacts.hips.tolist()
        if math.isnan(x + y + contacts.leg_length):
            return
        seconds = pose.time - self._seen_at
        step = (complex(x, y) - self._hips) / contacts.leg_length
        if seconds <= _LONGEST_GAP and abs(step) < _LEAP + _TOP_SPEED * seconds:
            self._place += step
        self._hips = complex(x, y)
        self._seen_at = pose.time
        values[ROOT : ROOT + 3] = self._place.real, self._place.imag, (z - contacts.ankle_level) / contacts.leg_length
