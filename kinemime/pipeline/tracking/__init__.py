"""Markerless pose estimation: from camera frames to a 3D body.

- `networks/` detects a person and finds their raw landmarks in each frame.
- `cleaning/` turns one camera's landmarks into an upright body with constant bone lengths.
- `multi_view/` triangulates the landmarks of several calibrated cameras.
- `video_people.py` and `live_people.py` number the people in view, so that one can be chosen.

Start at `tracker.py` for live use, which is causal, or at `video.py` for a whole file.
"""
