"""Maps a skeleton's bones to body joints. A bone's role is the body joint at which it starts."""

import re

import numpy as np

from kinemime.common.errors import UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.body import FINGERS, SIDES
from kinemime.pipeline.formats.body.limbs import find_limbs
from kinemime.pipeline.formats.body.name_parsing import bare_name
from kinemime.pipeline.formats.body.skeleton import Skeleton

_FINGER_WORDS = dict(zip(FINGERS, ("thumb", "index", "mid", "ring", "pinky|little|small"), strict=True))


def find_roles(skeleton: Skeleton, positions: Array, given: dict[str, int]) -> dict[str, int]:
    """The bone for each body joint, from (frames, bones, 3) positions. The rest are found around the `given` ones."""
    roles = find_limbs(skeleton, positions) | given
    roles = _trunk(skeleton, positions, roles) | roles
    for side in SIDES:
        if f"{side}_wrist" in roles and f"{side}_elbow" in roles:
            fingers = _fingers(skeleton, positions, roles[f"{side}_elbow"], roles[f"{side}_wrist"])
            roles = {f"{side}_{point}": bone for point, bone in fingers.items()} | roles
    return roles


def bones_named(skeleton: Skeleton, joints: dict[str, tuple[str, ...]]) -> dict[str, int]:
    """The bone for each body joint that a mapping file names."""
    for names in joints.values():
        if len(names) != 1 or names[0] not in skeleton.names:
            raise UnknownNameError("bone", ", ".join(names), filter(None, skeleton.names))
    return {joint: skeleton.names.index(names[0]) for joint, names in joints.items()}


def _trunk(skeleton: Skeleton, positions: Array, roles: dict[str, int]) -> dict[str, int]:
    found = {}
    for role, joint in (("pelvis", "hip"), ("chest", "shoulder")):
        pair = [roles[name] for side in SIDES if (name := f"{side}_{joint}") in roles]
        if len(pair) == 2 and (fork := skeleton.common_ancestor(*pair)) >= 0:
            found[role] = fork
    if "chest" not in found:
        return found
    limbs = [bone for role, bone in roles.items() if role.endswith(("shoulder", "hip"))]
    in_limbs = {bone for limb in limbs for bone in (*skeleton.ancestors(limb), limb, *skeleton.descendants(limb))}
    free = [bone for bone in range(len(skeleton.names)) if bone not in in_limbs]
    heads = [bone for bone in free if "head" in bare_name(skeleton.names[bone])]
    # Some rigs hang the head beside the chest. So they do a mesh or a control of that name, which is elsewhere.
    heads = [bone for bone in heads if found["chest"] in skeleton.ancestors(bone)] or [
        bone
        for bone in heads
        if skeleton.common_ancestor(bone, found["chest"]) >= 0 and _stays_at_the_shoulders(positions, bone, roles)
    ]
    if "head" in roles or heads:
        head = roles.get("head", min(heads, default=0))
    else:
        above = [bone for bone in skeleton.descendants(found["chest"]) if bone not in in_limbs and skeleton.names[bone]]
        if not above:
            return found
        middle = positions[0, [roles["left_shoulder"], roles["right_shoulder"]]].mean(axis=0)
        up = middle - positions[0, found.get("pelvis", 0)]
        head = max(above, key=lambda bone: positions[0, bone] @ up)
        # Eyes, jaw and hair branch off the head.
        head = next((b for b in skeleton.ancestors(head)[::-1] if b in above and len(skeleton.children[b]) > 1), head)
    neck = [bone for bone in skeleton.ancestors(head)[::-1] if bone not in in_limbs]
    apart = [bone for bone in neck if not np.allclose(positions[0, bone], positions[0, found["chest"]])]
    named = [bone for bone in apart if "neck" in bare_name(skeleton.names[bone])]
    return found | {"head": head} | ({"neck": (named or apart)[0]} if apart else {})


def _stays_at_the_shoulders(positions: Array, bone: int, roles: dict[str, int]) -> bool:
    left, right = (positions[:, roles[f"{side}_shoulder"]] for side in SIDES)
    distance = np.linalg.norm(positions[:, bone] - (left + right) / 2, axis=1)
    return bool((distance < 1.5 * np.linalg.norm(left - right, axis=1)).all())


def _fingers(skeleton: Skeleton, positions: Array, elbow: int, wrist: int) -> dict[str, int]:
    below = skeleton.descendants(wrist)
    starts = {
        finger: bone
        for finger, word in _FINGER_WORDS.items()
        for bone in below[::-1]
        if re.search(word, bare_name(skeleton.names[bone]))
    }
    numbered = [bone for bone in skeleton.children[wrist] if re.search(r"finger\d", bare_name(skeleton.names[bone]))]
    if len(numbered) == len(FINGERS):
        starts = dict(zip(FINGERS, sorted(numbered, key=skeleton.names.__getitem__), strict=True))
    if not {"index", "pinky"} <= starts.keys():
        return {}
    distance = np.linalg.norm(positions[0] - positions[0, wrist], axis=1)
    found: dict[str, int] = {}
    for finger, start in starts.items():
        chain = [start]
        while skeleton.children[chain[-1]]:
            chain.append(max(skeleton.children[chain[-1]], key=lambda bone: len(skeleton.descendants(bone))))
        chain = [b for b in chain if b == start or not np.allclose(*positions[0, [b, skeleton.parents[b]]])]
        # Some skeletons start each finger inside the palm.
        if finger != "thumb" and len(chain) > 1 and distance[chain[0]] < 0.55 * distance[chain[1]]:
            chain = chain[1:]
        found |= {finger + point: bone for point, bone in zip(("", "_2", "_3", "_tip"), chain, strict=False)}
    return found if distance[found["index"]] > 0.1 * distance[elbow] else {}
