"""A tracking policy: an ONNX network and its layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, ValidationError

from kinemime.common.errors import InputError, listed
from kinemime.common.geometry import Array
from kinemime.common.onnx_runtime import open_session
from kinemime.common.toml_files import Table, read_toml
from kinemime.robots.policies.layout import Layout
from kinemime.robots.policies.layout_sources import known_fields, with_defaults
from kinemime.robots.robot import Robot

_CLIP_STEP = "time_step"  # the second input of a per-clip policy, which picks a frame of the clip that it holds
_WAY_OUT = "See docs/policies.md for how to write a layout."


class _LayoutFile(Table):
    """Its other keys are those of `Layout`, and replace what the network says."""

    model_config = ConfigDict(extra="allow")
    network: str | None = None  # from the file's folder; by default the .onnx of the same name


@dataclass(frozen=True, eq=False)
class Policy:
    path: Path  # as the user gave it
    layout: Layout
    session: Any  # onnxruntime's

    @staticmethod
    def load(policy: "Path | str | Policy") -> "Policy":
        """From an ONNX network, or from a TOML layout that names one."""
        if isinstance(policy, Policy):
            return policy
        path = Path(policy)
        network, stated = _network_and_layout(path)
        session = _open(network)
        widths = session.get_inputs()[0].shape[-1], session.get_outputs()[0].shape[-1]
        known = known_fields(network, session.get_modelmeta().custom_metadata_map, widths)
        if not known and not stated:
            raise InputError(
                f"{network}: It does not say what its inputs and outputs are. "
                f"Describe them in {network.with_suffix('.toml').name} beside it. {_WAY_OUT}"
            )
        try:
            layout = Layout.model_validate(with_defaults(stated, known))
        except ValidationError as error:
            fault = error.errors()[0]
            lacks_config = fault["loc"] == ("stiffness",) and "action_offset" in known
            way_out = "Put the config.yaml that was exported with it in the same folder." if lacks_config else _WAY_OUT
            raise InputError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. {way_out}") from None
        if widths[1] != len(layout.joints) or len(set(layout.joints)) < len(layout.joints):
            raise InputError(f"{path}: It gives {widths[1]} actions. Its layout must name as many different joints.")
        return Policy(path, layout, session)

    def check_robot(self, robot: Robot) -> None:
        if missing := [joint for joint in self.layout.joints if joint not in robot.joint_names]:
            raise InputError(
                f"{self.path}: It moves {listed(missing, 3)}, which {robot.name} does not have. "
                "Name the robot that it was trained for with `robot=`."
            )
        if not robot.anatomy.floating:
            raise InputError(f"{self.path}: {robot.name} does not stand on free legs. Name another with `robot=`.")

    def act(self, observation: Array, step: int) -> Array:
        """The (joints,) action for an input, `step` steps into the motion."""
        first = self.session.get_inputs()[0]
        if isinstance(first.shape[-1], int) and len(observation) != first.shape[-1]:
            raise InputError(f"It takes {first.shape[-1]} numbers, and its layout makes {len(observation)}. {_WAY_OUT}")
        return self._run(self.session.get_outputs()[0].name, observation, step)

    def own_clip(self, steps: range) -> Array | None:
        """The (steps, joints) angles of the clip that a per-clip policy was trained on. Others have none."""
        inputs = self.session.get_inputs()
        if len(inputs) == 1 or "joint_pos" not in [output.name for output in self.session.get_outputs()]:
            return None
        return np.array([self._run("joint_pos", np.zeros(inputs[0].shape[-1]), step) for step in steps])

    def _run(self, output: str, observation: Array, step: int) -> Array:
        feed = {}
        for each in self.session.get_inputs():
            values = [step] if each.name == _CLIP_STEP else observation
            feed[each.name] = np.array(values, np.float32, ndmin=len(each.shape))
        return self.session.run([output], feed)[0].ravel().astype(np.float64)


def policy_files(path: Path | str) -> list[Path]:
    """The files that decide what this policy does."""
    path = Path(path)
    network, _ = _network_and_layout(path)
    beside = network.with_name("config.yaml"), network.with_name(f"{network.name}.data")
    return [file for file in (_layout_file(path), network, *beside) if file.is_file()]


def _layout_file(path: Path) -> Path:
    return path if path.suffix.lower() == ".toml" else path.with_suffix(".toml")


def _network_and_layout(path: Path) -> tuple[Path, dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"{path}: There is no such policy. Give an .onnx file, or the .toml of its layout.")
    layout_path = _layout_file(path)
    if not layout_path.is_file():
        return path, {}
    file = read_toml(layout_path, _LayoutFile, _WAY_OUT)
    network = path.parent / (file.network or f"{path.stem}.onnx") if path == layout_path else path
    if not network.is_file():
        raise InputError(f"{path}: Its network, {network}, is not there. Set `network` to its path from this folder.")
    return network, file.model_extra or {}


def _open(network: Path) -> Any:
    try:
        session = open_session(network, threads=1)
    except Exception as error:  # onnxruntime's errors share no other base
        cause = str(error).strip().splitlines()[0].rpartition("failed:")[2].strip(" .")
        raise InputError(f"{network}: onnxruntime cannot run it ({cause}). Export the policy as ONNX.") from None
    inputs = session.get_inputs()
    names = [each.name for each in inputs]
    is_flat = all(each.type == "tensor(float)" and len(each.shape) in (1, 2) for each in inputs)
    if not names or names[1:] not in ([], [_CLIP_STEP]) or not is_flat:
        raise InputError(
            f"{network}: Its inputs are {listed(names, 4) or 'missing'}. "
            f"Export a policy that takes one row of 32-bit floats, and at most a {_CLIP_STEP} besides."
        )
    return session
