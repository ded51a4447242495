"""The bones: the lines between landmarks whose directions make up a pose."""

import numpy as np

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.pipeline.tracking.networks import landmarks as marks

# Two more points after MediaPipe's own: the midpoints of the hips and of the shoulders.
HIPS = marks.COUNT
SHOULDERS = marks.COUNT + 1
POINTS = marks.COUNT + 2

# A pair is (left, right). The long bones come first, parents before children: the lifter gives their directions.
SPINE = 0
SHOULDER_LINE = 1
HIP_LINE = 2
UPPER_ARM = (3, 4)
THIGH = (5, 6)
FOREARM = (7, 8)
SHIN = (9, 10)
LONG_BONES = 11
NAMES = ("trunk", "shoulders", "hips", *np.repeat(["upper_arm", "thigh", "forearm", "shin"], 2).tolist())
AVERAGE_LENGTHS = np.array([AVERAGE_BONES[name] for name in NAMES])  # metres between joints
EAR_LINE = 11
GAZE = 12
HAND = (13, 14)
PALM_LINE = (15, 16)
SOLE = (17, 18)
BONES = 19

# Each long bone's two ends, and the typical metres between those landmarks on a person of 1.75 m.
ENDS = np.array(
    [
        (HIPS, SHOULDERS),
        marks.SHOULDER[::-1],
        marks.HIP[::-1],
        *zip(marks.SHOULDER, marks.ELBOW, strict=True),
        *zip(marks.HIP, marks.KNEE, strict=True),
        *zip(marks.ELBOW, marks.WRIST, strict=True),
        *zip(marks.KNEE, marks.ANKLE, strict=True),
    ]
)
LENGTHS = np.array([0.50, 0.355, 0.20, 0.29, 0.29, 0.42, 0.42, 0.26, 0.26, 0.41, 0.41])

# Each short bone runs from the middle of two landmarks to the middle of two others. The thumb widens the palm's line,
# which makes it steadier.
SHORT_ENDS = np.array(
    [
        (marks.EAR[1], marks.EAR[1], marks.EAR[0], marks.EAR[0]),
        (*marks.EAR, marks.NOSE, marks.NOSE),
        *zip(marks.WRIST, marks.WRIST, marks.INDEX, marks.PINKY, strict=True),
        *zip(marks.PINKY, marks.PINKY, marks.INDEX, marks.THUMB, strict=True),
        *zip(marks.HEEL, marks.HEEL, marks.TOE, marks.TOE, strict=True),
    ]
)
