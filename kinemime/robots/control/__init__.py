"""From Targets to joint torques: rigid-body dynamics, impedance, PD and force fields."""
