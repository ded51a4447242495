"""Motor learning: the loads that a robot holds, the torque that its model lacks, and whole trajectories.

Start with `cerebellum`, which runs beside the controller. At each step `payload_torques` measures the model's error,
and `mpfim` explains it with a payload and `cmac` tables. Between repetitions, `trajectory_optimization` fits a plan to
the `path_limits`, and `trajectory_playback` then follows it. `memory` stores all that was learned.
"""
