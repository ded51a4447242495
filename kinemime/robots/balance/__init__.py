"""Standing and stepping on a floating base: DEC posture control above a whole-body controller.

Start with `balancer`, which runs one period in order, and `balance_records`, which declares its state and terms.
`stance_estimator` senses, `leg_reference` reads the Target, and `stepping` plans steps with `gait_oscillator`. The
`dec` modules in `ankles` and `pelvis` ask for accelerations, and `whole_body_control` finds the legs' and the floor's
part. `delay_observer` and `sway_predictor` make up for sensing delay. `person` and `prts` serve studies of human sway.
"""
