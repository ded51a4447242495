"""The safety layer: what every command passes between a controller and a driver.

Start with `layer`, the layer of a real robot. Its parts each have one job:

- `interlock` is the state machine of arming, holding and stopping.
- `gate` is the one way to the driver, and `authority` fades control in and out.
- `governor` limits each command, with `joint_limits`, `rate_limiter` and `cartesian_limits`.
- `feedback` and `thermal` monitor the robot, and `yielding` relieves blocked joints.
- `flight_recorder` keeps the minute before a fault.

`simulated` is the lighter layer of a simulated robot.
"""
