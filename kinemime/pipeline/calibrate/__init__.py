"""The calibration procedures: each reads files or devices, runs an estimator of `kinemime.calibration`, and reports.

The entry points are in `cameras`, `performers`, `arm_stiffness`, `sway` and `servo_guide`. Modules whose names end in
`_page` draw the results.
"""
