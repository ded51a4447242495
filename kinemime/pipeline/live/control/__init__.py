"""The control process, and the shared memory that links it to perception.

Start with `cycle`: each period it takes the newest Target and passes it through the controller and the safety layer to
the driver. `stop_switch` stops it from any other process.
"""
