"""Live transcription, from each Pose to a Target. It is causal: it uses only the frames so far.

Start with `imitator.py`. A frame goes through the state estimator, then each part's running cue, then the blender.
"""
