"""Movement primitives, and the scores that are written in them. Nothing here knows of a robot.

Start with `cue.py`, `score/score.py` and `player.py`. `innate/` holds the built-in primitives, and `learned/` the
Library of learned ones. `transcription/` turns a Motion into a Score, and `online/` turns live poses into Targets.
`editing/` holds the edits of a score.
"""
