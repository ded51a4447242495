"""Measuring cameras: their lenses, their tilt and their places."""
