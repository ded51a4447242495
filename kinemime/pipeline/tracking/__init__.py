"""Markerless pose estimation: from camera frames to a 3D body.

- `networks/` detects a person and finds their raw landmarks in each frame.
- `cleaning/` turns one camera's landmarks into an upright body with constant bone lengths.
- `multi_view/` triangulates the landmarks of several calibrated cameras.

Start at `tracker.py` for live use, which is causal, or at `video.py` for a whole file.
"""
