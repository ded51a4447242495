"""The estimators behind `kinemime calibrate`. They work on arrays and Motion; `pipeline.calibrate` feeds them.

- `camera`: intrinsics, extrinsics, the floor and time synchronization.
- `performer`: a person's bone lengths, neutral pose and range of motion.
- `stiffness`: the joint stiffness and viscosity of a person's arm.
- `balance`: a person's posture control, identified from sway on a tilting platform.
- `servo_mounting`: the id, direction and zero of each hobby servo.
- `body_model`: the keypoints and average proportions that these share.
"""
