"""Drivers for Dynamixel and Feetech servos on a serial bus.

Start with `servo_driver`. It talks to a `bus.Bus`, which `dynamixel` and `feetech` implement with their makers' SDKs.
"""
