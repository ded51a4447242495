"""Stand-ins: emulated robots that speak the real protocols on this machine, for tests and for trying things safely.

Start with `stand_in`, which has the base class and its fault injection. `physics` moves the body.
"""
