# Drives servos on a serial port. The group is the device's: stat -c %g /dev/ttyUSB0
services:
  kinemime:
    devices: ["${SERIAL:-/dev/ttyUSB0}:/dev/ttyUSB0"]
    group_add: ["${SERIAL_GROUP:-20}"]
    volumes: ["${ROBOT_FOLDER:?Set it to the folder of the profile and its URDF}:/robot:ro"]
    command: [--robot, "/robot/${PROFILE:-robot.toml}", --driver, "${DRIVER:-dynamixel}", --address, /dev/ttyUSB0]
