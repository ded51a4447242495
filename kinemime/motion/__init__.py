"""The data types that every other package shares: human poses, their features, and targets for a robot.

Start with `body` (Pose and Motion) and `channels` (what each feature means). `features` turns joint positions into
features, and `mannequin` turns them back. `target` is what a robot is asked to do, and `robot_motion` what it did.
"""
