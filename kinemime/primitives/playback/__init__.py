"""The stages of `player.py`.

`sequence.py` plays cues that take over from one another, and `overlays.py` those that lie over them or add to them.
`segments.py` divides a score where the body's path is joined, `seams.py` blends two segments, and `footing.py` keeps
the feet from sliding there.
"""
