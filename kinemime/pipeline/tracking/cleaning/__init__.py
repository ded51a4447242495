"""From one camera's raw landmarks to an upright 3D body with constant bone lengths.

Start at `cleaner.py`, which runs the stages in order: `camera_view.py` (side swaps and visibility), `lifter.py`,
`jitter_filter.py`, `upright.py` and `body_assembly.py`. `root_travel.py` adds the path over the floor to a whole take,
and `live_travel.py` to a live one.
"""
