"""Camera calibration: intrinsics, extrinsics, the floor and time synchronization.

Start with `lens` and `rig`, which hold the results. `intrinsics` fits a lens to views of a board, and `extrinsics`
finds the poses of several cameras and refines them by `bundle_adjustment`. `tilt_and_height` and `floor` relate
cameras to the floor. Camera axes are OpenCV's: x right, y down and z along the optical axis.
"""
