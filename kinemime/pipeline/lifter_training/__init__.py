"""Trains the lifter of `tracking/cleaning/lifter.py`, from motion capture and rendered people alone.

Start at `training.py`. `poses.py` draws what people do, from recordings and from `generated_poses.py`, and `scenes.py`
gives them builds and cameras. `rendered_landmarks.py` runs the body network on a few such scenes. `error_model.py`
learns its errors there, and then stands in for it on far more scenes than could be rendered.
"""
