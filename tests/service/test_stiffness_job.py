import json

from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.calibration.stiffness.estimate import estimate
from kinemime.calibration.stiffness.stiffness_file import ArmStiffness, Stiffness
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.calibration.stiffness.excited_arm import trial
from tests.movements import performed, wandering


def test_a_job_makes_the_arm_stiff_where_the_person_was(service, tmp_path):
    done = trial(seconds=10, step=True)
    arm = ArmStiffness.from_estimate(
        "left", estimate(ArmRecording.from_samples(done.time, done.angles, muscle=done.torque))
    )
    Stiffness(format="kinemime-stiffness", version=1, arms=[arm]).save(tmp_path / "arm.toml")
    write_pose_table(performed(*wandering(0, seconds=8)), tmp_path / "take.pose.csv")
    stored = service.send_files("/api/calibrations", tmp_path / "arm.toml", field="file").json()
    job = service.run(upload=service.upload(tmp_path / "take.pose.csv"), stiffness=stored["id"], formats=["score.json"])
    cues = json.loads(service.output(job, "score.json"))["cues"]
    profile = [x for cue in cues if cue["part"] == "left_arm" for x in cue["parameters"]["stiffness_profile"]]
    assert profile[0] < 0.9 and profile[-1] > 1.4
    assert not any("stiffness_profile" in cue["parameters"] for cue in cues if cue["part"] != "left_arm")
