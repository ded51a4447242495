import json
import zipfile

import numpy as np
import pytest

from kinemime import InputError, Library, learn, teach
from kinemime.motion.channels import CHANNELS, SLICES
from kinemime.motion.features import Features
from kinemime.pipeline.starter import make_starter
from kinemime.primitives.learned.library import MOST_EXAMPLES
from kinemime.primitives.learned.performing import performed
from kinemime.primitives.learning.discovery import discover
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.recognition.offline_recognizer import recognize_features
from tests.gestures import NAMES, POSES, RIGHT, gesture, learned, one_after_another, resting, save


def name_of(take, library):
    return recognize_features(take, library).label


def test_the_kind_the_parts_and_the_arrays(library):
    assert [each.name for each in library.gestures if each.primitive.rhythmic] == ["twist", "wave"]
    assert library["point"].parts == ("right_arm", "right_hand")
    assert library["twist"].primitive.duration == pytest.approx(1 / 0.75, rel=0.12)
    assert library.basis @ library.basis.T == pytest.approx(np.eye(len(library.basis)), abs=1e-9)
    assert library.explained_variance.sum() == pytest.approx(1)
    assert library.means.shape == library.variances.shape == (len(NAMES), 50, len(CHANNELS))
    assert library.assignments.tolist() == np.repeat(range(len(NAMES)), 3).tolist()


def test_the_same_inputs_give_the_same_bytes_and_a_loaded_library_learns_on_alike(library, tmp_path):
    library.save(tmp_path / "a.kmlib")
    learned().save(tmp_path / "b.kmlib")
    assert (tmp_path / "a.kmlib").read_bytes() == (tmp_path / "b.kmlib").read_bytes()
    for name, start in (("a", library), ("b", Library.load(tmp_path / "b.kmlib"))):
        teach(start, "point", gesture("point", 8)).save(tmp_path / f"{name}.kmlib")
    assert (tmp_path / "a.kmlib").read_bytes() == (tmp_path / "b.kmlib").read_bytes()


def test_three_showings_in_one_recording_teach_a_gesture_and_nothing_is_forgotten(library):
    before = library.without("stretch")
    showings = [gesture("stretch", 1), gesture("stretch", 2), gesture("stretch", 3), gesture("salute", 4)]
    after = teach(before, "stretch", one_after_another(resting(2), *showings))
    assert (after["stretch"].shown, after["stretch"].primitive.rhythmic) == (3, False)
    assert [name_of(gesture(name, 80), after) for name in NAMES] == list(NAMES)
    assert all(after[name].primitive is before[name].primitive for name in before.names)


def test_each_repetition_refines_how_a_gesture_is_played_and_matched():
    library, small = learned(["point", "sweep"], 1), gesture("point")
    small.values[:, RIGHT] = 0.6 * small.values[:, RIGHT] + 0.4 * small.values[0, RIGHT]
    reaches, misfits = [], []
    for repetition in range(3):
        reaches.append(np.ptp(performed(library["point"]).values[:, RIGHT.start]))
        misfits.append(-recognize_features(small, library).confidence)
        library = teach(library, "point", Features(small.time, small.values + 0.003 * repetition))
    assert reaches[0] > reaches[1] > reaches[2]
    assert misfits[0] > misfits[2]


def test_a_library_stays_bounded_and_ignores_what_it_already_holds():
    examples = [repetitions(gesture("point", seed))[0] for seed in range(MOST_EXAMPLES + 6)]
    library = Library().with_examples({"point": examples[:-2]}).with_examples({"point": examples[-2:]})
    assert (len(library["point"].examples), library["point"].shown) == (MOST_EXAMPLES, len(examples))
    assert library.with_examples({"point": examples[-2:]})["point"].shown == len(examples)


def test_takes_with_different_joints_are_learned_together():
    takes = [gesture("sweep", seed) for seed in range(3)]
    takes[0].values[:, : RIGHT.start] = takes[1].values[:, RIGHT.stop :] = np.nan
    library = learned(["point", "salute"]).with_examples({"sweep": [repetitions(take)[0] for take in takes]})
    assert [name_of(take, library) for take in (*takes, gesture("sweep", 9))] == ["sweep"] * 4
    assert np.isfinite(library["sweep"].primitive.mean[:, SLICES["left_leg"]]).all()


def shuffled(names, times):
    order = np.random.default_rng(3).permutation(np.repeat(names, times))
    return one_after_another(*(gesture(name, 100 + index) for index, name in enumerate(order)))


def test_the_number_of_primitives_is_chosen_or_given():
    recording = shuffled(list(POSES), 5)
    library = discover(Library(), [recording])
    assert sorted(name_of(gesture(name, 7), library) for name in POSES) == list(library.names)
    assert len(discover(Library(), [recording], count=3)) == 3


def test_unlabelled_recordings_refine_known_gestures_and_add_the_rest():
    library = discover(learned(["point", "sweep"]), [shuffled(["point", "sweep", "stretch", "salute"], 4)])
    assert library.names == ("movement_01", "movement_02", "point", "sweep")
    assert library["point"].shown == 7


def test_a_sequence_that_recurs_becomes_one_skill(library):
    def dance(seed):
        return one_after_another(*(gesture(name, seed) for name in ("point", "salute", "sweep")))

    recording = one_after_another(dance(1), resting(3), gesture("stretch", 2), dance(3), resting(3), dance(4))
    after = discover(library, [recording])
    assert [each.sequence for each in after.gestures if each.name not in library] == [("point", "salute", "sweep")]
    assert name_of(dance(5), after) == "point_then_salute_then_sweep"
    assert name_of(gesture("salute", 5), after) == "salute"


def test_waving_while_twisting_becomes_one_primitive(library):
    def both(seed):
        take = gesture("twist", seed)
        take.values[:, RIGHT] = gesture("wave", seed, cycles=9).values[: len(take.time), RIGHT]
        return take

    after = discover(library, [both(1), both(2), both(3)])
    assert [(each.name, each.layers) for each in after.gestures if each.name not in library] == [
        ("wave_while_twist", ("wave", "twist"))
    ]
    assert name_of(both(4), after) == name_of(performed(after["wave_while_twist"]), after) == "wave_while_twist"
    assert [name_of(gesture(name, 4), after) for name in ("wave", "twist")] == ["wave", "twist"]


def test_a_damaged_library_is_refused_wherever_the_damage_is(tmp_path):
    path = tmp_path / "moves.kmlib"
    learned(["point"], 1).save(path)
    whole = path.read_bytes()
    for place in range(0, len(whole), len(whole) // 40):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"moves\.kmlib.*damaged"):
            Library.load(path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('"version": 2', '"version": 3', "Upgrade"), ('"loop": [0, 0]', '"loop": [0, 900]', "damaged")],
)
def test_a_newer_or_inconsistent_library_is_refused(tmp_path, old, new, words):
    learned(["point"], 1).save(tmp_path / "a.kmlib")
    with zipfile.ZipFile(tmp_path / "a.kmlib") as source, zipfile.ZipFile(tmp_path / "b.kmlib", "w") as edited:
        for name in source.namelist():
            content = source.read(name)
            edited.writestr(name, json.dumps(json.loads(content)).replace(old, new) if "json" in name else content)
    with pytest.raises(InputError, match=words):
        Library.load(tmp_path / "b.kmlib")


def test_a_crash_while_saving_leaves_the_old_library_whole(library, tmp_path, monkeypatch):
    path = tmp_path / "moves.kmlib"
    library.save(path)
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        library.without("wave").save(path)
    assert Library.load(path).names == library.names
    assert list(tmp_path.iterdir()) == [path]


def test_nothing_to_learn_from_is_said_plainly(tmp_path):
    with pytest.raises(InputError, match="no motion file"):
        learn(tmp_path)
    save(resting(3), tmp_path / "a" / "wave" / "1.csv")
    for inputs in (tmp_path / "a", tmp_path / "a" / "wave"):
        with pytest.raises(InputError, match="Nothing moves"):
            learn(inputs)


def test_the_shipped_starter_library_is_what_its_generator_makes():
    shipped, made = Library.load("starter"), make_starter()
    advice = "run python -m kinemime.pipeline.starter"
    assert shipped.names == made.names, advice
    np.testing.assert_allclose(shipped.means, made.means, atol=0.1, err_msg=advice)
    np.testing.assert_allclose(shipped.metric, made.metric, atol=0.05, err_msg=advice)
