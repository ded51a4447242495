"""The control loop of a real robot: the IK reference, through the safety layer, to a hardware driver.

Start with `real_robot`. `preflight` tries a whole movement on a simulated twin before the robot moves.
"""
