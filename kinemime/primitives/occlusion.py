"""What a part does while it is out of view, offline and live alike."""

CARRY_SECONDS = 0.5  # a gap up to this long is bridged
HOLD_SECONDS = 1.0  # in a longer one the part holds its pose for this long,
EASE_SECONDS = 1.2  # and then eases to rest in this time
