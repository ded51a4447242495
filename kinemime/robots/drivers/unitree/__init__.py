"""The driver for the Unitree G1, over DDS. Start with `unitree_driver`; `g1` has the motors and the variants."""
