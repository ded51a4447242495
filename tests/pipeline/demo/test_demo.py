import json

import av
import numpy as np

from kinemime.pipeline.demo.dance import macarena
from kinemime.primitives.score.score import Score


def test_the_macarena_puts_each_hand_on_the_other_shoulder_the_head_and_the_hips():
    dance = macarena()
    for side, other in (("left", "right"), ("right", "left")):
        goals = (f"{other}_shoulder", f"{side}_ear", f"{side}_hip")
        distances = [np.linalg.norm(dance.path(f"{side}_hand") - dance.path(goal), axis=1) for goal in goals]
        assert max(distance.min() for distance in distances) < 0.25
        assert np.all(np.diff([distance.argmin() for distance in distances]) > 0)


def test_the_demo_follows_its_own_video(kinemime, tmp_path):
    done = kinemime("demo", "-o", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert facts["arm_error_degrees"] < 6 and facts["tracking_error_degrees"] < 25
    with av.open(facts["video"]) as film:
        assert film.streams.video[0].frames == facts["frames"] == len(macarena())
    waves = [cue for cue in Score.load(tmp_path / "demo.score.json").running(11.7) if "right_arm" in cue.part]
    # The cue may take in the raising of the arm, which lowers its mean frequency.
    assert waves[0].primitive == "oscillation" and 1.55 < waves[0].parameters["frequency"] < 1.8
