"""Running in real time: perception in this process, and control in another.

Start with `loop`, the live loop that `kinemime live` and `kinemime serve` share. It takes each observation from a
`pose_sources` source through a `session` (the Imitator) to one of the `backends`: a planned, simulated or real robot.
The last two run in a `control_process`, whose own code is in `control`. `playback` plays a ready-made Target instead.
The robot's `answers` take the imitation's place for a while. Programs subscribe to `events`, and an `emitter`
sends them the planned motion. `pose_streams` has the sources that are neither pictures nor files.
"""
