"""Performer calibration: one person's bone lengths, neutral pose and range of motion.

`performer` holds the result and its file, `body_measurement` measures it, and `ranges` applies it to features.
"""
