"""How long a recording may be."""

LONGEST_TAKE = 24 * 3600  # seconds
