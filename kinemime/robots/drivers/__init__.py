"""Drivers: simulators and real robots behind the one `Driver` interface of `robots.dynamics.interface`.

Start with `choice`, which opens a driver by name. `simulator` is the base of the PyBullet and MuJoCo drivers, and
`hardware` that of `unitree`, `servos` and `ros2`. `stand_ins` emulates each real robot over its own protocol, and
`conformance` holds the checks that every driver must pass.
"""
