"""The built-in primitives: `reach.py`, `oscillation.py`, `posture.py` and `gait.py`.

Each owns its schema, match, predict and play. Start with `protocol.py`, and then `posture.py`, which is the simplest.
`registry.py` lists them. The other files are the numerical methods that they use.
"""
