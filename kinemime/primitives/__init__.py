"""Movement primitives, and the scores that are written in them."""
