"""Dynamixel and Feetech servos on a serial bus."""
