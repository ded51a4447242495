import importlib
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pytest
import torch


def checkout(name):
    if name not in os.environ:
        pytest.skip(f"needs {name}, the path of your checkout")
    return Path(os.environ[name]).resolve()


def module_in(package, name):
    """Skips the package's `__init__`, which in GMR imports its solver and viewer."""
    sys.modules[package.name] = ModuleType(package.name)
    sys.modules[package.name].__path__ = [str(package)]
    return importlib.import_module(f"{package.name}.{name}")


def test_gmr_loads_our_file_and_its_own_kinematics_gives_our_bodies(outputs):
    package = checkout("GMR") / "general_motion_retargeting"
    loaded = module_in(package, "data_loader").load_robot_motion(outputs / "g1.gmr.pkl")
    _, fps, root_pos, root_wxyz, dof_pos, local_body_pos, names = loaded
    mjcf = package.parent / "assets/unitree_g1/g1_mocap_29dof.xml"
    model = module_in(package, "kinematics_model").KinematicsModel(str(mjcf), "cpu")
    identity = torch.tensor([0.0, 0, 0, 1]).repeat(len(dof_pos), 1)
    expected, _ = model.forward_kinematics(torch.zeros(len(dof_pos), 3), identity, torch.tensor(dof_pos).float())
    assert names == model.body_names
    np.testing.assert_allclose(local_body_pos, expected, atol=1e-5)
    for_mjlab = np.load(outputs / "g1.mjlab.npz")
    assert len(root_pos) / fps == pytest.approx(len(for_mjlab["joint_pos"]) / 50, abs=0.1)
    assert abs(root_wxyz[0] @ for_mjlab["body_quat_w"][0, 0]) > 0.999


@pytest.mark.parametrize("ours_first", [True, False])
def test_twist2_loads_a_set_of_our_file_and_one_of_its_own(outputs, tmp_path, ours_first):
    twist2 = checkout("TWIST2")
    with patch.dict(sys.modules):  # importing it replaces some of NumPy's modules
        library_class = module_in(twist2 / "pose/pose", "utils.motion_lib_pkl").MotionLib
    files = [outputs / "g1.gmr.pkl", twist2 / "assets/example_motions/0807_yanjie_walk_001.pkl"]
    motions = [{"file": str(file), "weight": 1} for file in files[:: 1 if ours_first else -1]]
    (listing := tmp_path / "set.yaml").write_text(json.dumps({"root_path": "/", "motions": motions}))
    library = library_class(str(listing), "cpu")
    assert library.num_motions() == 2
    local_body_pos = library.calc_motion_frame(torch.arange(2), torch.full((2,), 0.5))[6]
    key_bodies = library.get_key_body_idx(["head_mocap", "left_ankle_roll_link", "right_ankle_roll_link"])
    for head, left_foot, right_foot in local_body_pos[:, key_bodies]:
        assert head[2] > 0.3 and left_foot[2] < -0.3 and right_foot[2] < -0.3
