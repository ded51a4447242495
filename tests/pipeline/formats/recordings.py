"""One known movement, worked out with SciPy alone, and ways to save it as other tools would."""

import base64
import json
import pickle
import struct
import zlib

import joblib
import numpy as np
from scipy.spatial.transform import Rotation

from tests.pipeline.formats.torch_files import save_as_torch

FPS = 50
# Name: parent, offset (metres; x left, y up, z forward), our joint.
BONES = {
    "Hips": (None, (0, 0, 0), "pelvis"),
    "Spine": ("Hips", (0, 0.3, 0), "chest"),
    "Neck": ("Spine", (0, 0.24, 0), "neck"),
    "Head": ("Neck", (0, 0.1, 0), "head"),
}
for side, sign in (("Left", 1), ("Right", -1)):
    for name, parent, (x, y, z), joint in (
        ("Arm", "Spine", (0.18, 0.2, 0), "shoulder"),
        ("ForeArm", "*Arm", (0.29, 0, 0), "elbow"),
        ("Hand", "*ForeArm", (0.25, 0, 0), "wrist"),
        ("UpLeg", "Hips", (0.09, 0, 0), "hip"),
        ("Leg", "*UpLeg", (0, -0.43, 0), "knee"),
        ("Foot", "*Leg", (0, -0.42, 0), "ankle"),
        ("Toe", "*Foot", (0, -0.055, 0.14), "foot"),
    ):
        BONES[side + name] = (parent.replace("*", side), (sign * x, y, z), f"{side.lower()}_{joint}")


class Recording:
    """A person who walks off sideways, waves the left arm, turns the head and lifts the right knee."""

    def __init__(self, frames=60, still=False):
        self.time = np.arange(frames) / FPS
        wave = np.sin(2 * np.pi * self.time)[:, None] * (not still)
        angles = {
            "Hips": (0, 0.4, 0) * wave,
            "Spine": (0.1, 0.2, 0) * wave,
            "Head": (0, 0.5, 0) * wave,
            "LeftArm": (0, 0, -1.4) + (0, -0.3, 0.9) * wave**2,
            "LeftForeArm": (0, -0.25, 0) + (0, -1.0, 0) * wave**2,
            "LeftHand": (-0.6, 0, 0) * wave,
            "RightArm": (0, 0, 1.4) + 0 * wave,
            "RightForeArm": (0, 0.25, 0) + 0 * wave,
            "RightUpLeg": (-0.8, 0, 0) * wave.clip(0) ** 2,
            "RightLeg": (1.1, 0, 0) * wave.clip(0) ** 2,
        }
        self.turns = {name: Rotation.from_rotvec(angles.get(name, np.zeros((frames, 3)))) for name in BONES}
        self.travel = (0.2, 0.925, 0.3) + (0.1, 0, 0) * self.time[:, None]
        self.offsets = {name: np.array(offset, float) for name, (_, offset, _) in BONES.items()}
        self.names = {name: name for name in BONES}

    def world(self):
        """Each bone's place and rotation."""
        poses = {}
        for name, (parent, _, _) in BONES.items():
            place, turn = poses[parent] if parent else (self.travel, Rotation.identity())
            poses[name] = place + turn.apply(self.offsets[name]), turn * self.turns[name]
        return poses

    def joints(self):
        """In our frame."""
        return {BONES[name][2]: place[:, [2, 0, 1]] for name, (place, _) in self.world().items()}

    def with_bones_along_x(self):
        """The same movement on a skeleton whose rest pose lays every bone along its own x axis."""
        frames = dict.fromkeys(BONES, Rotation.from_euler("z", 90, degrees=True))
        for name in BONES:
            if name.endswith(("Arm", "Hand")):
                frames[name] = Rotation.from_euler("y", 180 * name.startswith("Right"), degrees=True)
            elif name.endswith(("Leg", "Foot", "Toe")):
                frames[name] = Rotation.from_euler("z", -90, degrees=True)
        for name, (parent, _, _) in BONES.items():
            above = frames[parent].inv() if parent else Rotation.identity()
            self.turns[name] = above * self.turns[name] * frames[name]
            self.offsets[name] = above.apply(self.offsets[name])
        return self


def spelt(numbers, separator=" "):
    return separator.join(f"{number:.6f}" for number in np.ravel(numbers))


def children(name):
    return [child for child, (parent, _, _) in BONES.items() if parent == name]


def save_bvh(take, path, scale=100):
    columns = [take.travel * scale]

    def describe(name):
        columns.append(take.turns[name].as_euler("ZYX", degrees=True))
        kind, channels = ("JOINT", "3") if BONES[name][0] else ("ROOT", "6 Xposition Yposition Zposition")
        below = "".join(map(describe, children(name))) or "End Site\n{\nOFFSET 0 0 0\n}\n"
        offset = spelt(take.offsets[name] * scale)
        channels += " Zrotation Yrotation Xrotation"
        return f"{kind} {take.names[name]}\n{{\nOFFSET {offset}\nCHANNELS {channels}\n{below}}}\n"

    head = f"HIERARCHY\n{describe('Hips')}MOTION\nFrames: {len(take.time)}\nFrame Time: {1 / FPS}\n"
    path.write_text(head + "".join(spelt(row) + "\n" for row in np.hstack(columns)))


def save_amc(take, path):
    """An Acclaim bone has one end, so each joint is reached by a fixed bone and turned by one of no length."""
    tilt, bones, links = Rotation.from_euler("xyz", (10, 20, 30), degrees=True), [], []
    for name, (parent, _, _) in list(BONES.items())[1:]:
        offset, length = take.offsets[name], np.linalg.norm(take.offsets[name])
        bones += [
            f"begin\nname to{len(links)}\ndirection {spelt(offset / length)}",
            f"length {length / 0.0254}\naxis 0 0 0 XYZ\nend",
            f"begin\nname {name}\ndirection 1 0 0\nlength 0\naxis 10 20 30 XYZ\ndof rx ry rz\nend",
        ]
        links.append(f"{parent.replace('Hips', 'root')} to{len(links)}\nto{len(links)} {name}")
    head = ":units\nlength 1\nangle deg\n:root\norder TX TY TZ RX RY RZ\naxis XYZ\n:bonedata"
    path.with_suffix(".asf").write_text("\n".join([head, *bones, ":hierarchy\nbegin", *links, "end"]))
    rows = {name: (tilt.inv() * turn * tilt).as_euler("xyz", degrees=True) for name, turn in take.turns.items()}
    del rows["Hips"]
    rows["root"] = np.hstack([take.travel / 0.0254, take.turns["Hips"].as_euler("xyz", degrees=True)])
    frames = (
        f"{frame + 1}\n" + "".join(f"{name} {spelt(row[frame])}\n" for name, row in rows.items())
        for frame in range(len(take.time))
    )
    path.write_text(f":FULLY-SPECIFIED\n:SAMPLES-PER-SECOND {FPS}\n:DEGREES\n" + "".join(frames))


def save_gltf(take, path):
    """In centimetres, under a node that scales them."""
    names = list(BONES)
    arrays = [take.time, take.travel * 100, *(turn.as_quat() for turn in take.turns.values())]
    blobs = [array.astype("<f4").tobytes() for array in arrays]
    targets = [(0, "translation"), *((node, "rotation") for node in range(len(names)))]
    nodes = [
        {"name": take.names[name], "translation": list(take.offsets[name] * 100)}
        | {"children": list(map(names.index, children(name)))}
        for name in names
    ]
    document = {
        "nodes": [*nodes, {"matrix": np.diag([0.01, 0.01, 0.01, 1]).ravel().tolist(), "children": [0]}],
        "buffers": [{}],
        "bufferViews": [{"buffer": 0, "byteOffset": sum(map(len, blobs[:index]))} for index in range(len(blobs))],
        "accessors": [{"bufferView": i, "componentType": 5126, "count": len(take.time)} for i in range(len(blobs))],
        "animations": [
            {
                "samplers": [{"input": 0, "output": index + 1} for index in range(len(targets))],
                "channels": [
                    {"sampler": i, "target": {"node": n, "path": kind}} for i, (n, kind) in enumerate(targets)
                ],
            }
        ],
    }
    data = b"".join(blobs)
    if path.suffix == ".gltf":
        document["buffers"][0]["uri"] = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        path.write_text(json.dumps(document))
    else:
        text = json.dumps(document).encode()
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
        path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def fbx_records(take):
    """(name, values, children), with a pre-rotation and a post-rotation on every bone."""
    before, after = (Rotation.from_euler("xyz", angles, degrees=True) for angles in ((10, 20, 30), (-5, 15, 40)))
    ticks = np.rint(take.time * 46186158000).astype("<i8")
    objects = [("AnimationStack", [1, "AnimStack::Take", ""], []), ("AnimationLayer", [2, "AnimLayer::Base", ""], [])]
    links, keys = [["OO", 2, 1]], {name: 100 * (index + 1) for index, name in enumerate(BONES)}
    for name, key in keys.items():
        angles = (before.inv() * take.turns[name] * after).as_euler("yzx", degrees=True)[:, [2, 0, 1]]
        rest = (before.inv() * after).as_euler("yzx", degrees=True)[[2, 0, 1]]
        properties = {"Lcl Translation": (take.offsets[name] * 100).tolist(), "Lcl Rotation": rest.tolist()}
        properties |= {"PreRotation": [10.0, 20.0, 30.0], "PostRotation": [-5.0, 15.0, 40.0], "RotationOrder": [2]}
        rows = [("P", [label, "", "", "", *values], []) for label, values in properties.items()]
        objects.append(("Model", [key, f"Model::{take.names[name]}", "LimbNode"], [("Properties70", [], rows)]))
        links.append(["OO", key, keys.get(BONES[name][0], 0)])
        played = {"Lcl Rotation": angles} | ({"Lcl Translation": take.travel * 100} if name == "Hips" else {})
        for node, (label, values) in zip((key + 10, key + 20), played.items(), strict=False):
            links += [["OO", node, 2], ["OP", node, key, label]]
            for axis in range(3):
                arrays = [("KeyTime", [ticks], []), ("KeyValueFloat", [values[:, axis].astype("<f4")], [])]
                objects.append(("AnimationCurve", [node + 1 + axis, "AnimCurve::", ""], arrays))
                links.append(["OP", node + 1 + axis, node, "d|" + "XYZ"[axis]])
    return [("Objects", [], objects), ("Connections", [], [("C", link, []) for link in links])]


def save_text_fbx(take, path, records=None):
    def value(item):
        return (
            f"*{len(item)} {{\na: {','.join(map(str, item))}\n}}" if isinstance(item, np.ndarray) else json.dumps(item)
        )

    def record(name, values, below):
        inside = " {\n" + "".join(record(*child) for child in below) + "}" if below else ""
        return f"{name}: {', '.join(map(value, values))}{inside}\n"

    path.write_text("; FBX 7.4.0 project file\n" + "".join(record(*top) for top in records or fbx_records(take)))


def save_fbx(take, path):
    def value(item):
        if isinstance(item, np.ndarray):
            packed = zlib.compress(item.tobytes())
            return struct.pack("<cIII", b"f" if item.dtype.kind == "f" else b"l", len(item), 1, len(packed)) + packed
        if isinstance(item, str):
            text = "\0\1".join(item.split("::")[::-1]).encode()
            return struct.pack("<cI", b"S", len(text)) + text
        return struct.pack("<cq", b"L", item) if isinstance(item, int) else struct.pack("<cd", b"D", item)

    def records(tree, at):
        data = b""
        for name, values, below in tree:
            body = name.encode() + b"".join(map(value, values))
            body += records(below, at + len(data) + 13 + len(body)) if below else b""
            data += struct.pack("<IIIB", at + len(data) + 13 + len(body), len(values), 0, len(name)) + body
        return data + bytes(13)

    path.write_bytes(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400) + records(fbx_records(take), 27))


def keypoints(take):
    """Labels, and (frames, labels, 3) millimetres with y up."""
    labels = [
        joint.replace("left_", "L").replace("right_", "R").replace("foot", "Toe") for _, _, joint in BONES.values()
    ]
    return labels, 1000 * np.stack([place for place, _ in take.world().values()], axis=1)


def write_c3d(path, labels, points):
    import ezc3d

    file = ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"] = [FPS]
    file["parameters"]["POINT"]["LABELS"]["value"] = labels
    file["data"]["points"] = np.concatenate([points.T, np.ones((1, *points.T.shape[1:]))])
    file.write(str(path))


def write_trc(path, labels, points):
    head = [
        "PathFileType\t4\t(X/Y/Z)\ttake.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"{FPS}\t{FPS}\t{len(points)}\t{len(labels)}\tmm",
        "Frame#\tTime\t" + "\t\t\t".join(labels),
        "\t\t" + "\t".join(f"{axis}{index + 1}" for index in range(len(labels)) for axis in "XYZ"),
        "",
    ]
    rows = [
        f"{frame + 1}\t{frame / FPS:.3f}\t" + spelt(row, "\t").replace("nan", "") for frame, row in enumerate(points)
    ]
    path.write_text("\n".join(head + rows) + "\n")


def save_pose_table(take, path, separator=","):
    joints = take.joints()
    rows = np.hstack([take.time[:, None], *joints.values()])
    head = separator.join(["time", *(f"{joint}_{axis}" for joint in joints for axis in "xyz")])
    path.write_text("\n".join([head, *(spelt(row, separator) for row in rows)]) + "\n")


def save_vicon_table(take, path):
    labels, points = keypoints(take)
    head = ["Trajectories", str(FPS), ",," + ",,,".join(f"Ann:{label}" for label in labels)]
    head += ["Frame,Sub Frame" + ",X,Y,Z" * len(labels), "," + ",mm" * 3 * len(labels)]
    rows = [f"{frame + 1},0,{spelt(row, ',')}" for frame, row in enumerate(points)]
    path.write_text("\n".join([*head, *rows, "", "Devices", "1000", "1,0,5,5,5"]) + "\n")


SMPL_ORDER = (
    "Hips LeftUpLeg RightUpLeg Spine LeftLeg RightLeg - LeftFoot RightFoot - LeftToe RightToe Neck - - Head "
    "LeftArm RightArm LeftForeArm RightForeArm LeftHand RightHand - -"
)


def smpl_angles(take):
    turns = [take.turns[name].as_rotvec() if name != "-" else 0 * take.travel for name in SMPL_ORDER.split()]
    return np.stack(turns, axis=1)


def smpl_arrays(take, path):
    """With a body model beside it, whose vertices are this skeleton's joints."""
    rest = {}
    for name, (parent, _, _) in BONES.items():
        rest[name] = rest.get(parent, 0) + take.offsets[name]
    joints = np.array([rest.get(name, rest["Spine"]) for name in SMPL_ORDER.split()])
    np.savez(path.with_name("model.npz"), v_template=joints / 2, shapedirs=joints[..., None], J_regressor=np.eye(24))
    return {"poses": smpl_angles(take).reshape(-1, 72), "trans": take.travel, "betas": [0.5, 9], "fps": FPS}


def save_smpl(take, path):
    np.savez(path, **smpl_arrays(take, path))


def save_gvhmr(take, path):
    """The same take in the camera's frame comes first."""
    arrays = smpl_arrays(take, path)
    root, limbs = np.split(arrays.pop("poses")[:, :66], [3], axis=1)
    world = {"global_orient": root, "body_pose": limbs, "transl": arrays.pop("trans"), **arrays}
    save_as_torch({"smpl_params_incam": world | {"global_orient": root + 2}, "smpl_params_global": world}, path)


def save_mvnx(take, path):
    """In Xsens's axes, which are ours. A calibration pose comes before the frames, and a prop after the body."""
    axes = Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    poses = [*take.world().values(), take.world()["LeftHand"]]
    positions = np.hstack([axes.apply(place) for place, _ in poses])
    wxyz = np.hstack([np.roll((axes * turn * axes.inv()).as_quat(), 1, axis=1) for _, turn in poses])
    segments = "".join(f'<segment label="{name}"/>' for name in (*BONES, "Sword"))
    joints = "".join(
        f"<joint><connector1>{parent}/j</connector1><connector2>{name}/j</connector2></joint>"
        for name, (parent, _, _) in list(BONES.items())[1:]
    )
    frames = "".join(
        f'<frame index="{index}" type="{"tpose" if index < 0 else "normal"}">'
        f"<orientation>{spelt(wxyz[index])}</orientation><position>{spelt(positions[index])}</position></frame>"
        for index in range(-1, len(take.time))
    )
    path.write_text(
        f'<mvnx xmlns="http://www.xsens.com/mvn/mvnx" version="4"><subject frameRate="{FPS}" configuration="FullBody">'
        f"<segments>{segments}</segments><joints>{joints}</joints><frames>{frames}</frames></subject></mvnx>"
    )


SAVERS = {
    "take.bvh": save_bvh,
    "take.amc": save_amc,
    "take.glb": save_gltf,
    "take.gltf": save_gltf,
    "take.vrma": save_gltf,
    "take.fbx": save_fbx,
    "text.fbx": save_text_fbx,
    "take.c3d": lambda take, path: write_c3d(path, *keypoints(take)),
    "take.trc": lambda take, path: write_trc(path, *keypoints(take)),
    "take.pose.csv": save_pose_table,
    "take.tsv": lambda take, path: save_pose_table(take, path, "\t"),
    "vicon.csv": save_vicon_table,
    "smpl.npz": save_smpl,
    "smpl.npy": lambda take, path: np.save(path, smpl_arrays(take, path)),
    "smpl.pkl": lambda take, path: path.write_bytes(pickle.dumps(smpl_arrays(take, path))),
    "smpl.joblib": lambda take, path: joblib.dump({7: smpl_arrays(take, path)}, path, compress=3),
    "smpl.pt": save_gvhmr,
    "take.mvnx": save_mvnx,
}
