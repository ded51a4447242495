"""Infers a human body from what a file holds: its joints, its unit, its up axis and its floor.

Start at `skeleton_motion.py` for trees of bones, `marker_motion.py` for labelled points, and `robot_performer.py`
for a robot's joint angles. `pose_motion.py` takes points that have our joints' names. All that hold a person go
through `world_frame.py`.
"""
