"""GMR as a command: `python gmr_command.py OUT_FOLDER TAKE.bvh...`, in an environment that has GMR.

It does what GMR's `bvh_to_robot.py` does for a LAFAN1 take and the G1, without the viewer. It prints the processor
seconds that each take spent from memory to joints.
"""

import pickle
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    import numpy as np
    from general_motion_retargeting import GeneralMotionRetargeting
    from general_motion_retargeting.utils.lafan1 import load_lafan1_file

    folder, *takes = map(Path, sys.argv[1:])
    for take in takes:
        frames, height = load_lafan1_file(str(take))
        retargeter = GeneralMotionRetargeting("bvh", "unitree_g1", height)
        began = time.process_time()
        poses = np.array([retargeter.retarget(frame) for frame in frames])
        print(f"seconds: {time.process_time() - began}")
        (folder / f"{take.stem}.pkl").write_bytes(pickle.dumps(poses))
