"""Gesture recognition with a library, and activity segmentation without one.

Start with `open_set_classifier.py`, which names one window. `offline_recognizer.py` applies it to a whole recording,
and `online_recognizer.py` to a live stream. `moves.py` finds and names the moves of a score.
"""
