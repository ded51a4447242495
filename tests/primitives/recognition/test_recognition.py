from dataclasses import replace
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import kinemime
from kinemime.common.geometry import from_swing, swing_angles, unrotate
from kinemime.motion.channels import SLICES
from kinemime.motion.features import Features, extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.demo.dance import macarena
from kinemime.primitives.codebook.dtw import backtrack, fill_table
from kinemime.primitives.learned.examples import as_example
from kinemime.primitives.learned.performing import performed
from kinemime.primitives.recognition.offline_recognizer import recognize_features
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer
from tests.gestures import LEFT, NAMES, POSES, RIGHT, gesture, learned, one_after_another, resting


def test_the_alignment_is_the_cheapest_of_all_paths():
    random = np.random.default_rng(0)
    for _ in range(20):
        gram, starts = random.uniform(0, 2, (5, 5)).astype(np.float32), np.array([0, 5])
        bias, found = np.zeros(5, np.float32), np.empty(5, np.int64)
        warp = backtrack(fill_table(gram, bias, starts, np.zeros((1, 2), np.int64), False), gram, bias, 0, 0, 0, found)
        costs = {
            path: gram[range(5), path].sum() + 0.1 * ((np.diff(path) - 1) ** 2).sum() + 0.6 * (path[0] + 4 - path[-1])
            for path in product(range(5), repeat=5)
            if path == tuple(sorted(path)) and np.diff(path).max() <= 3
        }
        assert tuple(found) == min(costs, key=costs.get)
        assert gram[range(5), found].sum() + 5 * warp == pytest.approx(min(costs.values()), abs=1e-4)


@pytest.mark.parametrize("unfinished", [False, True])
def test_codewords_side_by_side_line_up_as_each_does_alone(unfinished):
    random = np.random.default_rng(0)
    starts, loops = np.array([0, 6, 7, 15, 19]), np.array([(1, 5), (0, 0), (0, 8), (0, 0)])
    gram, bias = random.uniform(0, 2, (12, 19)).astype(np.float32), random.uniform(0, 1, 19).astype(np.float32)
    together = fill_table(gram, bias, starts, loops, unfinished)
    for word, (first, after) in enumerate(pairwise(starts)):
        own = np.array([0, after - first]), loops[word : word + 1]
        alone = fill_table(gram[:, first:after], bias[first:after], *own, unfinished)
        assert (together.costs[word], together.ends[word]) == (alone.costs[0], first + alone.ends[0])


@given(
    name=st.sampled_from(NAMES),
    tempo=st.floats(0.5, 2),
    fps=st.sampled_from([15, 30, 120]),
    heading=st.floats(-3.1, 3.1),
    stature=st.floats(0.5, 1.3),
    hidden=st.sampled_from([(), ("knee", "ankle", "foot", "heel"), ("hip", "pelvis", "waist", "knee", "ankle")]),
)
def test_a_gesture_is_named_whatever_the_place_heading_size_tempo_and_rate(
    library, name, tempo, fps, heading, stature, hidden
):
    take = gesture(name, 50, tempo=tempo, fps=fps)
    motion = mannequin_motion(take.time + 100, take.values)
    positions = stature * motion.positions @ Rotation.from_euler("z", heading).as_matrix() + (3, -2, 0)
    confidence = motion.confidence * [not joint.endswith(hidden) for joint in motion.joints]
    assert kinemime.recognize(replace(motion, positions=positions, confidence=confidence), library).label == name


@pytest.mark.parametrize("other", ["wave", "stretch", "point"])
def test_a_one_arm_gesture_is_named_whatever_the_other_arm_does(library, other):
    for name in POSES:
        take, busy = gesture(name, 9), gesture(other, 10).values[:, RIGHT]
        take.values[:, LEFT] = busy[np.linspace(0, len(busy) - 1, len(take.time)).astype(int)]
        assert recognize_features(take, library).label == name


def test_a_gesture_is_named_when_the_hand_is_out_of_the_picture_while_it_hangs(library):
    for name in POSES:
        take = one_after_another(resting(1.5), gesture(name, 9), resting(1.5))
        motion = mannequin_motion(take.time, take.values)
        confidence = motion.confidence * (motion.positions[..., 2] > 1.05)
        assert kinemime.recognize(replace(motion, confidence=confidence), library).label == name


def test_one_example_is_enough():
    library = learned(showings=1)
    assert [recognize_features(gesture(name, 20, cycles=7), library).label for name in NAMES] == list(NAMES)


def test_each_primitive_is_recognized_as_itself_when_played(library):
    for known in (library, kinemime.Library.load("starter")):
        for each in known.gestures:
            assert recognize_features(performed(each), known).label == (each.variant_of or each.name), each.name


@pytest.mark.parametrize("left_out", ["sweep", "wave", "twist", "stretch"])
def test_a_gesture_that_was_left_out_is_unknown(library, left_out):
    others = library.without(left_out)
    found = recognize_features(gesture(left_out, 30), others)
    assert found.label is None
    assert found.confidence < 0.5
    assert recognize_features(gesture(left_out, 30), others, closed_set=True).label in others.names


@pytest.mark.parametrize("showings", [1, 3])
@pytest.mark.parametrize("taught", ["salute", "point", "sweep", "wave"])
def test_a_library_of_one_gesture_names_no_other_offline_or_live(taught, showings):
    library = learned([taught], showings)
    for name in NAMES:
        take = gesture(name, 30)
        expected = {taught} if name == taught else set()
        assert {recognize_features(take, library).label} - {None} == expected, name
        assert {estimate.name for estimate in follow(library, take) if estimate} == expected, name


@pytest.mark.parametrize("size", [0, 0.02, 0.06])
def test_fidgeting_is_unknown(library, size):
    idle, random = resting(12), np.random.default_rng(1)
    for part in ("left_arm", "right_arm", "trunk", "head"):
        moves = idle.values[:, SLICES[part]]
        moves += size * np.sin(idle.time[:, None, None] * random.uniform(1, 9, (moves.shape[1], 3))).sum(axis=2) / 2
    for known in (library, library.without(*NAMES[1:]), kinemime.Library.load("starter")):
        assert not any(segment.label for segment in recognize_features(idle, known).segments)
        online = OnlineRecognizer(known)
        assert not any(online.push(*frame) for frame in zip(idle.time, idle.values, strict=True))


@pytest.mark.parametrize("frames", [1, 2, 5, 200, 1000])
@pytest.mark.parametrize("seen", [True, False])
def test_next_to_nothing_is_no_gesture(library, frames, seen):
    take = resting(frames / 30)
    take = take if seen else Features(take.time, take.values * np.nan)
    assert recognize_features(take, library).label is None
    assert recognize_features(take, library, closed_set=True).label in library.names
    assert {segment.label for segment in recognize_features(take).segments} <= {"still"}


def test_a_long_take_is_cut_into_its_gestures_with_or_without_a_library(library):
    order = ["point", "sweep", "salute", "stretch", "sweep", "point", "stretch", "salute"]
    takes = [gesture(name, 40 + index) for index, name in enumerate(order)]
    cuts = np.cumsum([len(take.time) / 30 for take in takes])[:-1]
    named, made_up = (recognize_features(one_after_another(*takes), known).segments for known in (library, None))
    assert [segment.label for segment in named] == order
    assert [segment.label for segment in made_up] == [f"activity_{order.index(name) + 1}" for name in order]
    for segments in (named, made_up):
        assert [segment.start for segment in segments[1:]] == pytest.approx(cuts, abs=0.5)


def follow(library, take):
    online = OnlineRecognizer(library)
    online.warm_up()
    return [online.push(time, values) for time, values in zip(take.time, take.values, strict=True)]


@pytest.mark.parametrize(("name", "fps"), [("sweep", 15), ("stretch", 30), ("salute", 120)])
def test_live_a_gesture_is_named_before_it_ends_and_dropped_after(library, name, fps):
    take, after = gesture(name, 60, fps=fps), resting(1.5, fps)
    ends = take.time[-1] - 0.5
    take = Features(np.r_[take.time, take.time[-1] + 1 / fps + after.time], np.r_[take.values, after.values])
    names = [sighted and sighted.name for sighted in follow(library, take)]
    assert take.time[names.index(name)] < ends - 0.3
    assert set(names[names.index(name) :]) == {name, None}
    assert names[-1] is None


@pytest.mark.parametrize("tempo", [0.6, 1, 1.6])
def test_live_the_continuation_is_where_the_arm_will_be_even_when_hidden(library, tempo):
    truth = gesture("wave", 61, tempo=tempo, cycles=10)
    take = Features(truth.time, truth.values.copy())
    take.values[90:105, RIGHT] = np.nan
    sightings = follow(library, take)
    frames = np.arange(60, len(take.time) - 6)
    ahead = np.array([sightings[frame].continuation().state(take.time[frame + 6]).value[:4] for frame in frames])
    wanted = truth.values[frames + 6, RIGHT]
    assert np.abs(ahead - wanted).mean() < 0.25 * np.abs(truth.values[frames, RIGHT] - wanted).mean()


def test_live_a_performer_who_breaks_off_is_not_predicted(library):
    take = gesture("wave", 62, cycles=8)
    take.values[100:] = take.values[100]
    sightings = follow(library, take)
    assert sightings[99].cue is not None
    assert not any(sighted and sighted.cue for sighted in sightings[110:])


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_keeps_scikit_learns_contract():
    check_estimator(kinemime.CodebookClassifier(lvq_rounds=1))


def test_the_estimator_takes_motions_and_series():
    takes, names = [gesture(name, seed) for name in POSES for seed in range(4)], np.repeat(list(POSES), 4)
    series = np.array([take.values[np.linspace(0, len(take.time) - 1, 30).astype(int), RIGHT] for take in takes])
    for inputs in ([mannequin_motion(take.time, take.values) for take in takes], series):
        assert cross_val_score(kinemime.CodebookClassifier(), inputs, names, cv=2).min() == 1


def test_new_peoples_real_gestures_are_named(data):
    validation = kinemime.learn(data / "gestures" / "utd_mhad", performer="{performer}_*").validation
    assert validation.by_performer
    assert validation.accuracy > 0.95


def test_the_starter_library_names_real_takes(data):
    def names(file):
        return [each.label for each in kinemime.recognize(kinemime.load(data / file), "starter").segments if each.label]

    assert names("segments/13_30.amc") == ["jumping_jack_arms", "twist"]
    assert names("mocap/formats/bvh/bandai_wave_both_hands.bvh") == ["wave"]
    assert names("gestures/utd_mhad/throw/3_1.csv") == ["throw"]
    waves = [names(file) == ["wave"] for file in (data / "gestures" / "utd_mhad" / "wave").iterdir()]
    assert np.mean(waves) >= 0.8
    assert names("gestures/utd_mhad/stand_to_sit/3_1.csv") == []
    assert names("mocap/cmu/02_01.amc") == []


def test_the_real_macarena_is_named_as_a_whole_with_its_steps(data):
    found = kinemime.recognize(kinemime.load(data / "mocap" / "cmu" / "143_35.amc"), "starter")
    (dance,) = (segment for segment in found.segments if segment.label)
    assert found.label == dance.label == "macarena"
    # The times at which both hands are there.
    for time, step in {1.2: "arms_out", 2.6: "shoulders", 3.4: "head", 4.3: "back", 7.7: "shoulders"}.items():
        assert [each.label for each in dance.steps if each.start <= time < each.end] == [f"macarena_{step}"]


def test_the_demos_dance_is_named_with_all_its_steps():
    (dance,) = (segment for segment in kinemime.recognize(macarena(), "starter").segments if segment.steps)
    steps = [step.label.removeprefix("macarena_") for step in dance.steps]
    assert (dance.label, steps) == ("macarena", ["arms_out", "shoulders", "head", "hips", "back"])


def test_a_variant_is_recognized_under_its_gestures_name_and_goes_with_it(tmp_path):
    examples = {name: [as_example(gesture(name, seed)) for seed in (1, 2)] for name in ("salute", "point", "sweep")}
    kinemime.Library().with_examples(examples, variant_of={"sweep": "point"}).save(tmp_path / "moves.kmlib")
    library = kinemime.Library.load(tmp_path / "moves.kmlib").renamed("point", "show")
    assert recognize_features(gesture("sweep", 30), library).label == "show"
    assert {estimate.name for estimate in follow(library, gesture("sweep", 30)) if estimate} == {"show"}
    assert library.without("show").names == ("salute",)


@pytest.mark.parametrize("elbow", [(0.9, -0.9), (0.2, 0.0)])
def test_live_the_starter_names_a_wave_once_wherever_the_elbow_is(elbow):
    take = resting(3)
    upright = swing_angles(unrotate(from_swing(*elbow), (0.2, 0.0, 0.98)))
    take.values[:, RIGHT] = [*elbow, *upright]
    body = mannequin_motion(take.time, take.values)
    for joint in ("right_wrist", "right_hand", "right_index", "right_pinky"):
        body.positions[:, body.joints.index(joint), 1] += 0.1 * np.sin(2 * np.pi * 2.2 * take.time)
    estimates = follow(kinemime.Library.load("starter"), extract_features(body, contacts=False))
    assert [name for name, _ in groupby(each and each.name for each in estimates)] == [None, "wave"]


def with_fingers(take, curls, seed):
    noise = np.random.default_rng(seed).normal(0, 0.15, (len(take.time), 5))
    take.values[:, SLICES["right_fingers"]][:, :5] = curls + noise + noise[0]
    return take


def test_the_shape_of_the_hand_tells_gestures_apart_where_both_sides_have_it():
    counts = {f"count_{count}": np.r_[1.0, np.where(np.arange(4) < count, 0.2, 3.2)] for count in range(5)}
    shapes = counts | {"horns": np.array([1, 0.2, 3.2, 3.2, 0.2]), "pinky": np.array([1, 3.2, 3.2, 3.2, 0.2])}
    examples = {name: [as_example(with_fingers(gesture("salute", 1), curls, 1))] for name, curls in shapes.items()}
    every = kinemime.Library().with_examples(examples)
    fist = every.without(*every.names[1:])
    for name, curls in shapes.items():
        take = with_fingers(gesture("salute", 30), curls, 2)
        assert recognize_features(take, every).label == name
        assert recognize_features(take, fist).label == (name if name == "count_0" else None)
    assert not any(follow(fist, with_fingers(gesture("salute", 30), counts["count_4"], 2)))
    assert recognize_features(with_fingers(gesture("salute", 30), np.nan, 2), fist).label == "count_0"


def test_one_real_gesture_shown_three_times_does_not_name_the_teachers_other_movements(data):
    folders = sorted((data / "gestures" / "utd_mhad").iterdir())
    clips = [
        [extract_features(kinemime.load(file), contacts=False) for file in sorted(each.glob("3_*"))] for each in folders
    ]
    named = []
    for own in clips:
        library = kinemime.Library().with_examples({"taught": list(map(as_example, own[:3]))})
        named.append([recognize_features(other[-1], library).label is not None for other in clips])
    assert np.diag(named).mean() >= 0.9
    assert np.array(named)[~np.eye(len(clips), dtype=bool)].mean() <= 0.03


def test_a_small_library_does_not_name_what_it_was_never_taught(data):
    def clips(name, is_teacher):
        files = sorted((data / "gestures" / "utd_mhad" / name).glob("*.csv"))
        files = [file for file in files if (file.name.split("_")[0] == files[0].name.split("_")[0]) != is_teacher]
        return [extract_features(kinemime.load(file), contacts=False) for file in files]

    taught, untaught = ("draw_x", "wave", "clap", "swipe_left", "squat"), ("throw", "tennis_serve", "push", "bowling")
    library = kinemime.Library().with_examples({name: list(map(as_example, clips(name, True))) for name in taught})
    named = [recognize_features(clip, library).label == name for name in taught for clip in clips(name, False)]
    refused = [recognize_features(clip, library).label is None for name in untaught for clip in clips(name, False)]
    assert np.mean(named) >= 0.9
    assert np.mean(refused) >= 0.8
