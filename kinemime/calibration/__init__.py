"""Measuring a camera, a performer, an arm and a stance: functions on arrays and Motion."""
