"""The layouts of the files that hold a robot's motion, on which their readers and writers must agree."""

ROOT_COLUMNS = ("root_x", "root_y", "root_z", "root_qw", "root_qx", "root_qy", "root_qz")  # of a joint table
NPZ_VERSION = 1
NPZ_ARRAYS = ("time", "joint_pos", "joint_vel", "root_pos", "root_wxyz")  # beside `joint_names` and `version`
UNITREE_FPS = 30.0
MJLAB_FPS = 50.0  # its tracking task plays one frame in each control period, and ignores the rate in the file
