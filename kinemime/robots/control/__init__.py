"""The torque controller of a simulated robot, and the inverse-kinematics reference that it tracks.

`ik_reference` turns a Target into joint positions. `controller` turns those into a Command: start there. Its stages for
everything above the legs are listed in `upper_body`, and are `joint_servo`, `spine`, `impedance`, `fields` and
`repulsion`. The legs of a floating base are left to `robots.balance`.
"""
