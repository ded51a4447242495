# Offers this machine's camera. The group is the device's: stat -c %g /dev/video0
services:
  kinemime:
    devices: ["${CAMERA:-/dev/video0}:/dev/video0"]
    group_add: ["${CAMERA_GROUP:-44}"]
