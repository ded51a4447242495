"""Whether a robot can make a motion: if forces at its contacts, within friction and its motors' torque, can produce it.

It is judged from the motion and the robot's `body_model` alone. Start at `check.py`:

- `inverse_dynamics` gives the wrench and torques that the motion needs, and `floor_contacts` where it touches.
- `support` compares the two, and `contact_forces` shares the load among the contacts to spare the motors.
- `mending` moves the hips and trunk of a planned motion where its support falls a little short.
"""
