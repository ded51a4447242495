"""The driver for any robot under ros2_control, over DDS. Start with `ros2_driver`; `ros2_messages` has the types."""
