"""Fuzzes a reader with atheris: `python -m tests.fuzz take.bvh FOLDER -max_total_time=60`.

Any file must give a usable result or an InputError that names it, quickly and in little memory. The first file of each
kind that does otherwise is kept in FOLDER/faults.
"""

import io
import json
import random
import re
import resource
import sys
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np

from kinemime import InputError, Library, Robot, Score, calibrate_balance, load, transcribe
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.writers.gmr import write_gmr
from kinemime.pipeline.formats.writers.joint_table import write_joint_table
from kinemime.pipeline.formats.writers.mjlab import write_mjlab
from kinemime.pipeline.formats.writers.npz_writer import write_npz
from kinemime.pipeline.live.answers.rules import read_rules
from kinemime.pipeline.live.pose_streams.named_points import JsonLinesFeed
from kinemime.pipeline.live.pose_streams.natnet import NatNetFeed
from kinemime.pipeline.live.pose_streams.vmc import VmcFeed
from kinemime.pipeline.performance import perform
from kinemime.primitives.learned.performing import score_of
from kinemime.primitives.player import play
from kinemime.robots.robot.profile import write_profile
from kinemime.robots.robot.urdf import read_urdf
from tests.calibration.balance.test_sway import write_response
from tests.gestures import gesture, learned
from tests.pipeline.formats.recordings import SAVERS, SMPL_ORDER, Recording
from tests.pipeline.live import suits

MOST_BYTES, MOST_SECONDS = 3 << 30, 2.0
PACKET_END = b"<end>"
NUMBER = re.compile(rb"-?\d+\.?\d*(e-?\d+)?|true|false|null")
ODD = b'0 -1 1e-9 1e-320 255 65535 80000 4294967296 1e11 1e300 1e999 -1e300 NaN nan Infinity null [] {} "" true'.split()


def waving():
    return mannequin_motion((wave := gesture("wave", cycles=1)).time, wave.values)


def save_score(path):
    carried = score_of(learned(["wave"], 2)["wave"])
    innate = transcribe(mannequin_motion((take := gesture("wave", 1)).time, take.values))
    Score(3, 30, (*innate.cues, *carried.cues), primitives=carried.primitives).save(path)


def use_motion(path):
    motion = load(path.with_suffix(".amc") if path.suffix == ".asf" else path)
    assert (np.diff(motion.time) > 0).all() and np.abs(motion.positions[motion.confidence > 0]).max() < 1e8


def use_score(score):
    score = Score.load(score) if isinstance(score, Path) else score
    assert np.isfinite(play(score, np.linspace(0, score.duration, 20) + score.start).values).all()


def use_library(path):
    for name in (library := Library.load(path)).names:
        use_score(score_of(library[name]))


def use_urdf(path):
    tree = read_urdf(path)
    assert np.isfinite(tree.link_poses(np.zeros(len(tree.joint_names)))).all()


def biped_waving():
    return perform(transcribe(waving()), "adonis-biped", fps=8), Robot.load("adonis-biped")


def save_edited_score(path):
    """With moves, sections, cut cues and layers."""
    score = transcribe(mannequin_motion((wave := gesture("wave", cycles=4)).time, wave.values))
    score.trim(0.3, 1.6).join(score.mirror()).place(score.trim(0.5, 1.2), 1.0).save(path)


def save_positions(path):
    world = Recording(12).world()
    np.save(path, np.stack([world.get(name, world["Spine"])[0] for name in SMPL_ORDER.split()[:22]], axis=1))


def save_mjcf(path):
    import mujoco

    path.write_text(mujoco.MjSpec.from_string(Robot.load().urdf.read_text()).to_xml())


def save_layout(path):
    from tests.robots.policies.test_policies import save_policy

    term = {"name": "base_ang_vel", "pick": [0, 2], "clip": [-5, 5], "scale": 0.25}
    save_policy(path.parent, 4, observations=[{"terms": [term], "history": 2, "delay": 1}], rate=50, lookahead=1)


def save_metadata(path):
    joints = Robot.load("adonis-biped").joint_names
    numbers = dict.fromkeys(("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale"), "0.5")
    terms = {"names": "base_ang_vel", "terms_history_length": "1.0", "terms_scale": "1;1;2", "terms_clip": "-5;5"}
    metadata = {"joint_names": ",".join(joints), **numbers, **{f"observation_{key}": terms[key] for key in terms}}
    path.write_text("\n".join(f"{key}={value}" for key, value in metadata.items()))


def use_policy(path):
    from kinemime.robots.policies.rollout import track
    from tests.robots.policies.test_policies import ROBOT, save_network, standing

    if path.suffix == ".txt":
        metadata = dict(line.partition("=")[::2] for line in path.read_text("utf-8", "replace").splitlines())
        path = save_network(path.with_suffix(".onnx"), 3, metadata=metadata)
    assert np.isfinite(track(ROBOT, standing(0.1), path).motion.joint_pos).all()


def save_json_lines(path):
    poses = [(pose.time, dict(zip(pose.joints, pose.positions.round(3).tolist(), strict=True))) for pose in waving()]
    path.write_text("".join(json.dumps({"time": time, "joints": joints}) + "\n" for time, joints in poses[:3]))


def use_json_lines(path):
    feed = JsonLinesFeed()
    with path.open("rb") as file:
        feed._descriptor = file.fileno()
        use_poses(feed)


def save_vmc(path):
    path.write_bytes(PACKET_END.join([suits.bundled(suits.vmc_messages(suits.local_bones())).dgram] * 2))


def save_natnet(path, version=(4, 1)):
    frame = suits.natnet_frame(version, [suits.world_bones(suits.local_bones())])
    path.write_bytes(PACKET_END.join([suits.server_info(version), suits.descriptions(version), frame]))


def use_packets(path):
    """The feed gets no socket, so nothing is sent or joined whatever the packets say."""
    feed = (NatNetFeed if "natnet" in path.name else VmcFeed)("127.0.0.1", 0)

    def receive():
        yield from ((packet, "sender") for packet in path.read_bytes().split(PACKET_END))
        feed.close()

    feed._server, feed.receive, feed._request, feed._join = "sender", receive, lambda kind: None, None
    use_poses(feed)


def use_poses(feed):
    for pose in feed.poses():
        assert np.abs(pose.positions[pose.confidence > 0]).max(initial=0) < 1e12


def save_profile(path):
    write_profile(Robot.load("adonis-biped").profile, path)


def save_rules(path):
    path.write_text('[[rule]]\nwhen = "wave"\nplay = "bow.score.json"\nspeed = 0.8\nmirror = true\n')


# A file's name: how to save a good one, and how to use any.
TARGETS = {name: (lambda path, save=save: save(Recording(12), path), use_motion) for name, save in SAVERS.items()} | {
    "take.asf": (lambda path: SAVERS["take.amc"](Recording(3), path.with_suffix(".amc")), use_motion),
    "take.joints.csv": (lambda path: write_joint_table(perform(transcribe(waving()), fps=8), path), use_motion),
    "robot.npz": (lambda path: write_npz(perform(transcribe(waving()), fps=8), Robot.load(), path), use_motion),
    "robot.gmr.pkl": (lambda path: write_gmr(*biped_waving(), path), use_motion),
    "robot.mjlab.npz": (lambda path: write_mjlab(*biped_waving(), 8, path), use_motion),
    "positions.npy": (save_positions, use_motion),
    "edited.score.json": (save_edited_score, use_score),
    "robot.xml": (save_mjcf, Robot.load),
    "profile.toml": (save_profile, Robot.load),
    "rules.toml": (save_rules, read_rules),
    "policy.toml": (save_layout, use_policy),
    "metadata.txt": (save_metadata, use_policy),
    "input.jsonl": (save_json_lines, use_json_lines),
    "vmc.packets": (save_vmc, use_packets),
    "natnet.packets": (save_natnet, use_packets),
    "sway.csv": (write_response, calibrate_balance),
    "robot.urdf": (lambda path: path.write_bytes(Robot.load().urdf.read_bytes()), use_urdf),
    "take.score.json": (save_score, use_score),
    "moves.kmlib": (lambda path: learned(["wave", "point"], 1).save(path), use_library),
}


def mutated(data, bytewise):
    """Blind changes rarely get past an archive's checksums, or make an odd number."""
    if data.startswith(b"PK") and random.random() < 0.9:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
                chosen = random.choice([name for name in old.namelist() for _ in range(1 + 9 * ("json" in name))])
                for name in old.namelist():
                    new.writestr(name, mutated(old.read(name), bytewise) if name == chosen else old.read(name))
            return packed.getvalue()
        except Exception:
            return bytewise(data)
    # Headers matter most, and come first.
    at, choice = int(len(data) * random.random() ** random.choice((1, 3))), random.random()
    if choice < 0.4 and (number := NUMBER.search(data, at)):
        return data[: number.start()] + random.choice(ODD) + data[number.end() :]
    if choice < 0.55:
        start, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1 or len(data)
        return data[:start] + data[start:end] * random.choice((0, 2)) + data[end:]
    if choice < 0.75:
        return data[:at] + bytewise(data[at : at + 8]).ljust(8, b"\xff")[:8] + data[at + 8 :]
    return bytewise(data)


def main(name, folder, *options):
    import atheris

    (save, use), path = TARGETS[name], Path(folder, name, name)
    for each in (corpus := path.with_name("corpus"), faults := Path(folder, "faults")):
        each.mkdir(parents=True, exist_ok=True)
    save(path)
    (corpus / "seed").write_bytes(seed := path.read_bytes())
    use(path)  # numba cannot compile instrumented code, so its kernels are loaded first
    for module in [module for key, module in sys.modules.items() if key.startswith("kinemime.")]:
        for function in vars(module).values() if "kernel" not in vars(module) and "inner" not in vars(module) else ():
            if type(function) is type(main) and function.__module__ == module.__name__:
                atheris.instrument_func(function)
    warnings.simplefilter("error")
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))

    def try_one(data):
        path.write_bytes(data)
        start = time.process_time()
        try:
            try:
                use(path)
            except InputError as error:
                assert path.stem in str(error)
            assert time.process_time() - start < MOST_SECONDS
        except Exception as error:
            where = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]][
                -1
            ]
            kept = faults / f"{type(error).__name__}-{Path(where.filename).stem}-{where.lineno}-{name}"
            if not kept.exists():
                kept.write_bytes(data)
                print(f"FAULT {kept.name}: {error!s:.150}", flush=True)

    def mutate(data, most, seed):
        random.seed(seed)
        return mutated(data, lambda some: atheris.Mutate(some, len(some) + 64))[:most]

    limits = [f"-max_len={len(seed) * 20}", "-len_control=0", "-timeout=120", f"-artifact_prefix={faults}/"]
    atheris.Setup([name, str(corpus), *limits, *options], try_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
