"""Any robot under ROS 2, over DDS."""
