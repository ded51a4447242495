"""Robot models, retargeting, control and drivers."""
