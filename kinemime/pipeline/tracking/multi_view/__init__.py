"""Tracking with several calibrated cameras, which together are a rig.

Start at `rig_tracker.py` for live use, or at `rig_offline.py` for files. Both use `rig_cleaning.py`, which makes the
views consistent (`view_association.py`) and then solves for the joints (`triangulation.py`).
"""
