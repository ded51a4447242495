"""One file for each kind of fault that fuzzing has found, and each stated limit from just under and just over."""

import io
import json
import re
import struct
import zipfile

import numpy as np
import pytest

from kinemime import InputError, Library, Robot, Score, load, transcribe
from kinemime.pipeline.formats.readers import archives, fbx_records
from kinemime.primitives.learned import library, library_file
from kinemime.primitives.score import score_file
from kinemime.robots.robot.urdf import read_urdf
from tests.fuzz import TARGETS
from tests.gestures import learned
from tests.pipeline.formats.recordings import Recording, save_pose_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def good(tmp_path):
    """Saves a sound file of the given name."""

    def save(name):
        TARGETS[name][0](tmp_path / name)
        return tmp_path / name

    return save


def edit(path, pattern, new):
    text, count = re.subn(pattern, new, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return path


def edit_json(path, change):
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    return path


def repack(path, member, change):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def with_array(change):
    def changed(content):
        np.save(saved := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return saved.getvalue()

    return changed


def refused(path, words):
    with pytest.raises(InputError, match=rf"{path.stem}.*{words}") as caught:
        TARGETS[path.name][1](path)
    assert len(str(caught.value)) < 600


HEAD = '<link name="head">'
# The large ones took minutes or gigabytes.
TEXTS = {
    "columns in another order": ("take.trc", "X1\tY1\tZ1", "Z1\tY1\tX1", "line 5 has Z1 where X belongs"),
    "not fetched": ("take.mvnx", r"(?s).+", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
    "an endless history": ("metadata.txt", "length=1.0", "length=inf", "metadata is incomplete or damaged"),
    "a huge direction": ("profile.toml", r"forward = \[\s+1.0", "forward = [1e300", "forward"),
    "digits": ("take.bvh", r"Time: ", "Time: " + "1" * 100_000 + "x", "Frame Time"),
    "a number too long for int": ("take.bvh", "Frames: ", "Frames: " + "1" * 5000, "Frames"),
    "blanks": ("take.bvh", "Frames: ", "Frames" + " " * 300_000 + "x", "Frames"),
    "overflow": ("take.bvh", "OFFSET 18.0+", "OFFSET 1e300", "upper body"),
    "infinity": ("take.asf", r"length 0\n", "length 1e999\n", "not numbers"),
    "braces": ("text.fbx", "Objects", "a: {" * 200_000, "damaged"),
    "open arrays": ("text.fbx", r"\Z", "*1{a:" * 200_000, "damaged"),
    "an endless name": ("text.fbx", "Objects", "a|" * 200_000 + " x", "no skeleton"),
    "a stray key": ("text.fbx", r"(?s)(Objects: .*)", lambda m: m[1].replace("10160954760", "3" + "0" * 14), "stray"),
    "an infinite index": ("take.gltf", r'"children": \[', '"children": [1e999, ', "damaged"),
    "overlapping rows": ("take.gltf", '"buffer": 0,', '"buffer": 0, "byteStride": 1,', "overlap"),
    "a data file's name": ("take.gltf", '"uri": "[^"]*', '"uri": "' + "a" * 5000, "missing"),
    "brackets": ("take.trc", "Frame#", ("(" * 99_000 + "\n") * 50, "no header"),
    "encoding": ("robot.urdf", r"(?s).*?<robot", '<?xml version="1.0" encoding="gb2312"?><robot', "UTF-8"),
    "a length": ("robot.urdf", 'radius="[^"]*', 'radius="1e300', "metres"),
    "nesting": ("robot.urdf", HEAD, HEAD + "<material/>" + "<a>" * 5000 + "</a>" * 5000, "nested"),
    "a list for a time": (
        "take.score.json",
        r'"cues": \[',
        '"cues": [{"start": ' + "[" * 500 + "]" * 500 + "},",
        "cue 1",
    ),
}


@pytest.mark.parametrize("case", TEXTS)
def test_damaged_text_is_refused_in_a_few_words(good, case):
    name, pattern, new, words = TEXTS[case]
    refused(edit(good(name), pattern, new), words)


@pytest.mark.parametrize(
    ("name", "member", "change"),
    [
        ("smpl.npz", "trans.npy", with_array(lambda array: array * 1j)),
        ("robot.npz", "time.npy", lambda content: b"no array"),
        ("robot.npz", "joint_names.npy", lambda content: content[:-4] + b"\xff" * 4),
        ("moves.kmlib", "metric.npy", lambda content: content.replace(b"}", b"(", 1)),
        ("moves.kmlib", "library.json", lambda content: content.replace(b'"parts": [', b'"parts": ["right_arm",')),
        ("moves.kmlib", "0/mean.npy", with_array(lambda array: array * 1e200)),
        ("moves.kmlib", "library.json", lambda content: re.sub(rb'"shown": \d+', b'"shown": 1e999', content)),
    ],
)
def test_a_damaged_array_is_refused(good, name, member, change):
    refused(repack(good(name), member, change), "(damaged|cannot be used)")


def test_an_archive_that_points_before_its_start_is_refused(good):
    path = good("smpl.npz")
    path.write_bytes(path.read_bytes()[:-6] + struct.pack("<IH", 1 << 20, 0))
    refused(path, "damaged")


def test_a_wild_number_is_an_unseen_joint_and_a_far_place_is_not(tmp_path):
    take = Recording()
    take.travel[:, 0] += 5e6  # as on a map
    save_pose_table(take, path := tmp_path / "take.pose.csv")
    sound = load(path)
    mended = load(edit(path, r"(\n0\.200000,)[^,]*", r"\g<1>4e11"))
    assert sound.confidence.all() and np.abs(mended.positions - sound.positions).max() < 0.01
    assert "over 100 km" in " ".join(mended.notes)


def test_whatever_is_read_makes_a_score_that_opens(tmp_path):
    take, path = Recording(), tmp_path / "take.pose.csv"
    take.time = take.time / 100 + 1.7e9
    save_pose_table(take, path)
    transcribe(load(path)).save(tmp_path / "take.score.json")
    assert Score.load(tmp_path / "take.score.json").fps == 2000
    take.time = Recording().time + 1.7e12
    save_pose_table(take, path)
    refused(path, "in seconds")


def test_a_joint_table_may_have_remarks_and_frame_numbers(good):
    sound = load(path := good("take.joints.csv"))
    head, *rows = path.read_text().splitlines()
    path.write_text(f"Frame,{head},note\n" + "".join(f"{n},{row},checked\n" for n, row in enumerate(rows)))
    assert np.array_equal(load(path).positions, sound.positions, equal_nan=True)


def test_unitree_s_csv_may_come_from_a_spreadsheet(tmp_path, data):
    robot, path = data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf", tmp_path / "take.csv"
    path.write_text("".join(f"0,0,0.8,0,0,0,1{f',{frame / 100}' * 29}\n" for frame in range(9)))
    sound = load(path, body=robot)
    path.write_text('"' + path.read_text().replace(",", '";"').replace(".", ",").replace("\n", '";\n"')[:-1])
    assert len(sound) == 9 and np.array_equal(load(path, body=robot).positions, sound.positions, equal_nan=True)


def test_a_cue_finds_its_primitive_however_its_accent_is_stored(good):
    path = good("take.score.json")
    path.write_text(path.read_text().replace('"wave":', '"salue\\u0301":').replace('"wave"', '"salu\\u00e9"'))
    assert (score := Score.load(path)).cues[-1].primitive in score.primitives


def test_blank_lines_in_a_skeleton_and_a_long_mesh_name_do_no_harm(good):
    assert len(load(edit(good("take.asf"), ":bonedata", ":bonedata" + "\n" * 300_000).with_suffix(".amc"))) == 3
    visual = f'<visual><geometry><mesh filename="{"a" * 5000}"/></geometry></visual>'
    assert "missing" in read_urdf(edit(good("robot.urdf"), HEAD, HEAD + visual)).notes[0]


def more_links(path, count, kind, mimic=False):
    links = (
        f'<link name="l{i}"/><joint name="j{i}" type="{kind}"><parent link="{f"l{i - 1}" if i and mimic else "head"}"/>'
        f'<child link="l{i}"/>' + f'<mimic joint="j{i - 1}" offset="1"/>' * (mimic and i > 0) + "</joint>"
        for i in range(count)
    )
    return edit(path, "</robot>", "".join(links) + "</robot>")


def test_a_long_chain_of_mimics_and_many_capsules(good):
    tree = read_urdf(more_links(good("robot.urdf"), 900, "continuous", mimic=True))
    assert (tree.joint_names[tree.leader[-1]], tree.offset[-1]) == ("j0", 899)
    shapes = "".join(
        f'<collision><origin xyz="{x} 0 {z}"/><geometry><{kind} radius="1" length="2"/></geometry></collision>'
        for x in range(1100)
        for z, kind in ((0, "cylinder"), (1, "sphere"), (-1, "sphere"))
    )
    tree = read_urdf(edit(good("robot.urdf"), HEAD, HEAD + shapes))
    assert [shape.kind for shape in tree.collision_shapes if shape.size[0] == 1] == ["capsule"] * 1100


def bvh_of(good, bones):
    path = good("take.bvh")
    extra = bones - len(re.findall("ROOT|JOINT|End Site", path.read_text()))
    return edit(path, "End Site", "JOINT Hair\n{\nOFFSET 0 1 0\n}\n" * extra + "End Site")


def asf_of(good, bones):
    names = [f"hair{index}" for index in range(bones - 35)]
    described = "".join(f"begin\nname {name}\ndirection 1 0 0\nlength 0\naxis 0 0 0 XYZ\nend\n" for name in names)
    return edit(good("take.asf"), ":hierarchy\nbegin", f"{described}:hierarchy\nbegin\nroot {' '.join(names)}")


def gltf_of(good, nodes):
    return edit_json(good("take.gltf"), lambda each: each["nodes"].extend([{}] * (nodes - len(each["nodes"]))))


def fbx_of(good, nodes):
    models = "".join(f'Model: {10_000 + index}, "Model::Prop", "Null"\n' for index in range(nodes - 18))
    return edit(good("text.fbx"), "AnimationStack", models + "AnimationStack")


def urdf_of(good, size):
    path = good("robot.urdf")
    path.write_bytes(path.read_bytes().ljust(size))
    return path


def score_of(good, **head):
    return edit_json(good("take.score.json"), lambda each: each.update(head))


def wave(end, frequency):
    parameters = {"frequency": frequency, "amplitude": [0, 0, 0, 0.3]}
    return [{"start": 0, "end": end, "part": "left_arm", "primitive": "oscillation", "parameters": parameters}]


def urdf_with_links(good, count):
    path = good("robot.urdf")
    return more_links(path, count - path.read_text().count("<link "), "fixed")


def spheres(good, count):
    sphere = '<visual><geometry><sphere radius="0.01"/></geometry></visual>'
    return edit(good("robot.urdf"), "</robot>", f'<link name="l">{sphere * count}</link>{FIXED}</robot>')


FIXED = '<joint name="j" type="fixed"><parent link="head"/><child link="l"/></joint>'
# The most that is taken, what makes a file of that size, how it is opened, and the refusal of one more.
LIMITS = {
    "BVH bones": (5000, bvh_of, load, "5001 bones"),
    "ASF bones": (5000, asf_of, lambda path: load(path.with_suffix(".amc")), "5001 bones"),
    "glTF nodes": (5000, gltf_of, load, "5001 nodes"),
    "FBX nodes": (5000, fbx_of, load, "5001 nodes"),
    "a take": (86_400, lambda good, n: edit(good("take.pose.csv"), r"\n0\.220000", f"\n{n}"), load, "a day"),
    "a header's line": (100, lambda good, n: edit(good("take.pose.csv"), "^", "x\n" * (n - 1)), load, "no header"),
    "URDF bytes": (20_000_000, urdf_of, read_urdf, "20 MB"),
    "links": (1000, urdf_with_links, read_urdf, "1001 links"),
    "shapes on a link": (4000, spheres, read_urdf, "over 4000"),
    "a score's length": (86_400, lambda good, n: score_of(good, duration=n), Score.load, "duration"),
    "a score's rate": (2000, lambda good, n: score_of(good, fps=n), Score.load, "fps"),
    "cycles": (100_000, lambda good, n: score_of(good, duration=6e4, cues=wave(n / 2, 2)), Score.load, "cycles"),
    "cycles past the end": (20_000, lambda good, n: score_of(good, cues=wave(3 + n, 1)), Score.load, "outside"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_is_taken_and_one_more_is_refused(good, limit):
    most, make, use, words = LIMITS[limit]
    use(make(good, most))
    with pytest.raises(InputError, match=words):
        use(make(good, most + 1))


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


@pytest.mark.parametrize(
    ("module", "limit", "name", "size", "use", "words"),
    [
        (archives, "MAX_UNPACKED_BYTES", "smpl.npz", unpacked, load, "unpacks to more"),
        (library_file, "MOST_BYTES", "moves.kmlib", unpacked, Library.load, "may unpack"),
        (score_file, "MAX_BYTES", "take.score.json", lambda path: path.stat().st_size, Score.load, "may be up to"),
        (fbx_records, "MAX_UNPACKED_BYTES", "take.fbx", lambda path: 57 * 12 * (8 + 4), load, "unpacks to more"),
    ],
)
def test_a_limit_of_gigabytes_scaled_down(good, monkeypatch, module, limit, name, size, use, words):
    path = good(name)
    monkeypatch.setattr(module, limit, size(path))
    use(path)
    monkeypatch.setattr(module, limit, size(path) - 1)
    with pytest.raises(InputError, match=words):
        use(path)


def test_the_most_frames():
    assert len(Score(359_999 / 2000, 2000, ()).times()) == 360_000
    with pytest.raises(InputError, match="360,001 frames"):
        Score(180, 2000, ()).times()


def test_the_most_joints(good):
    assert len(Robot.load(more_links(good("robot.urdf"), 133, "continuous")).joint_names) == 153
    with pytest.raises(InputError, match="154 movable joints"):
        Robot.load(more_links(good("robot.urdf"), 134, "continuous"))


def test_the_most_primitives_and_the_longest_name(monkeypatch):
    monkeypatch.setattr(library, "MOST_GESTURES", 2)
    full = learned(["wave", "point"], 1)
    assert "a" * 200 in full.renamed("wave", "a" * 200)
    with pytest.raises(InputError, match="1 to 200"):
        full.renamed("wave", "a" * 201)
    with pytest.raises(InputError, match="up to 2 primitives"):
        full.merged(learned(["salute"], 1))
