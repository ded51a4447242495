"""Estimates the time-varying joint stiffness and viscosity of a person's arm, after Deng, Bu and Yanou (2010).

Start with `estimate`, which smooths a whole `arm_recording`, or `online`, which filters samples as they arrive. Both
band-pass the `signals` and track them with the Kalman filter in `random_walk`.
"""
