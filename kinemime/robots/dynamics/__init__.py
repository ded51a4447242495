"""Rigid-body dynamics, and the types that controllers, safety layers and drivers exchange.

Start with `interface` (Command, State and Driver). `mechanism` reduces a Robot to rigid bodies, `rigid_body` computes
their equations of motion in the algebra of `spatial`, and `actuators` applies the motors' limits to those. `reference`
is what a controller tracks, and `measured` is the record of what the robot did.
"""
