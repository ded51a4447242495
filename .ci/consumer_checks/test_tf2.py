import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.mark.skipif(not Path("/usr/lib/python3/dist-packages/tf2_py").is_dir(), reason="needs Debian's python3-tf2")
@pytest.mark.parametrize(("root", "height"), [("plain", 0), ("fixed", 0), ("floating", 1)])
def test_tf2_keeps_the_robots_path(outputs, root, height):
    transforms = []
    with (outputs / f"{root}.mcap").open("rb") as file:
        messages = list(make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages(["/tf"]))
    for _, _, message, decoded in messages:
        (each,) = decoded.transforms
        position = [getattr(each.transform.translation, axis) for axis in "xyz"]
        xyzw = [getattr(each.transform.rotation, axis) for axis in "xyzw"]
        transforms.append([each.header.frame_id, each.child_frame_id, message.log_time / 1e9, position, xyzw])
    command = [SYSTEM_PYTHON, Path(__file__).with_name("tf2_lookup.py")]
    done = subprocess.run(command, input=json.dumps(transforms), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    motion = np.load(outputs / f"{root}.npz")
    offset = Rotation.from_quat(motion["root_wxyz"], scalar_first=True).apply([0, 0, height])
    np.testing.assert_allclose(json.loads(done.stdout), motion["root_pos"] + offset, atol=1e-6)
