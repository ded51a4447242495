"""Finds what trainers say about a network's layout, and puts it in the words of `Layout`."""

import tomllib
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError
from kinemime.robots.drivers.unitree.g1 import variant_with

Fields = dict[str, Any]

_LAYOUTS = Path(__file__).parent / "layouts"
_TWIST2_WIDTHS = (1432, 29)  # it has no metadata
_ACTION_OFFSETS = {"reference_residual": "reference", "default_relative": "default_pose"}
_PER_JOINT_METADATA = {
    "default_joint_pos": "default_pose",
    "action_scale": "action_scale",
    "joint_stiffness": "stiffness",
    "joint_damping": "damping",
}


def known_fields(network: Path, metadata: dict[str, str], widths: tuple[int, int]) -> Fields:
    """As much of the layout as the network itself tells. `widths` are those of its input and its actions."""
    if "observation_names" not in metadata:
        return _shipped("twist2") if widths == _TWIST2_WIDTHS else {}
    try:
        fields = _from_metadata(metadata)
    except (KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{network}: Its metadata is incomplete or damaged ({error!r}). Export it again.") from None
    is_wbc = "action_mode" in metadata
    if is_wbc and (config := network.with_name("config.yaml")).is_file():
        fields |= _from_wbc_config(config)
    if is_wbc and variant_with(fields["joints"]):
        fields["motors"] = _shipped("wbc_g1_motors")
    return fields


def with_defaults(stated: Fields, known: Fields) -> Fields:
    """What the user states comes first, then what the network tells, and last what is known of the robot."""
    fields = known | stated
    joints = fields.get("joints")
    of_robot = _shipped("g1_armature") if isinstance(joints, list) and variant_with(joints) else {}
    if isinstance(motors := stated.get("motors", {}), dict):
        fields["motors"] = of_robot | known.get("motors", {}) | motors
    return fields


def _shipped(name: str) -> Fields:
    return tomllib.loads((_LAYOUTS / f"{name}.toml").read_text("utf-8"))


def _from_metadata(metadata: dict[str, str]) -> Fields:
    """BeyondMimic, mjlab and wbc all write lists with commas between, and a term's own list with semicolons."""
    fields: Fields = {"joints": metadata["joint_names"].split(","), "anchor": metadata.get("anchor_body_name")}
    for key, field in _PER_JOINT_METADATA.items():
        if key in metadata:
            fields[field] = _numbers(metadata[key], ",")
    if "action_mode" in metadata:
        fields["action_offset"] = _ACTION_OFFSETS[metadata["action_mode"]]
    names = metadata["observation_names"].split(",")

    def for_each_term(key: str, default: str) -> list[str]:
        return metadata[key].split(",") if key in metadata else [default] * len(names)

    is_mjlab = "observation_terms_history_length" in metadata
    histories = for_each_term("observation_terms_history_length" if is_mjlab else "observation_history_lengths", "1")
    scales = for_each_term("observation_terms_scale", "1")
    clips = for_each_term("observation_terms_clip", "-inf;inf")
    fields["observations"] = [
        {
            "terms": [{"name": name, "scale": _numbers(scale, ";"), "clip": _numbers(clip, ";")}],
            "history": max(round(float(history)), 1),
        }
        for name, history, scale, clip in zip(names, histories, scales, clips, strict=True)
    ]
    return fields


def _numbers(text: str, separator: str) -> float | list[float]:
    numbers = [float(number) for number in text.split(separator)]
    return numbers[0] if len(numbers) == 1 else numbers


def _from_wbc_config(path: Path) -> Fields:
    """wbc keeps its gains, rate and history out of the metadata."""
    import yaml

    try:
        config = yaml.safe_load(path.read_bytes())
        history = config["tracking"]["actor_history_length"]
        return {
            "joints": config["joint_names"],
            "rate": 1 / config["policy_step_dt"],
            "default_pose": config["default_joint_pos"],
            "action_scale": config["action"]["scale"],
            "stiffness": config["stiffness"],
            "damping": config["damping"],
            "observations": [
                {"terms": [{"name": name, "scale": term["scale"]}], "history": history}
                for name, term in config["actor_observations"].items()
            ],
        }
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ZeroDivisionError):
        raise InputError(f"{path}: This is not the config.yaml that wbc exports. Put the policy's own here.") from None
