"""Makes docs/live-policy.gif: a simulated G1 under a tracking policy follows a drawn performer, live, from video alone.

    python -m benchmarks.policy_film POLICY docs/live-policy.gif

The performer's walk, squat and kick are CMU's, joined as scores. The run is in real time, so leave it two free cores.
"""

import argparse
import tempfile
from pathlib import Path

import kinemime
from benchmarks.live_body import take
from benchmarks.policies import G1
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.rendering.side_by_side import write_side_by_side
from kinemime.primitives.player import play

PIECES = (("segments/86_01.amc", 20.8, 29.0), ("13_29", 31.3, 34.7))  # a walk, a turn and a kick; a squat
SHOT = Shot("whole_body", 115, 8)
SIZE = (960, 720)


def performance() -> kinemime.Motion:
    first, *others = (kinemime.transcribe(take(*piece), tolerance_degrees=1) for piece in PIECES)
    score = first.join(*others)
    return mannequin_motion(score.times(), play(score, score.times()).values)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policy_film")
    parser.add_argument("policy", type=Path)
    parser.add_argument("film", type=Path, help="a .gif or an .mp4")
    arguments = parser.parse_args()
    robot = kinemime.Robot.load(G1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = folder / "performer.mp4"
        render_performer(performance(), video, size=SIZE, camera=SHOT)
        result = kinemime.run_live(video, robot=robot, policy=arguments.policy, record=folder)
        print(f"{result.dropped} frames dropped; latency in ms: {result.latency_ms}", *result.notes, sep="\n")
        simulated = kinemime.load(folder / "take.joints.csv", robot=robot.source).robot_motion
        write_side_by_side(arguments.film, None, robot, simulated, video=video)


if __name__ == "__main__":
    main()
