"""Makes docs/live-policy.gif: a simulated G1 under a tracking policy follows a drawn performer, live, from video alone.

    python -m benchmarks.policy_film POLICY docs/live-policy.gif

The performer's walk, kick and squat are CMU's, joined as scores. The steps are those of `kinemime live --policy`, but
they run on the video's clock, so that a busy machine makes the same film.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import kinemime
from benchmarks.live_body import followed, take, tracked
from benchmarks.policies import G1
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, animate_performer, animate_robot, frame_times
from kinemime.pipeline.rendering.captions import label
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.video_files import write_gif
from kinemime.primitives.player import play
from kinemime.robots.policies.live_simulation import PolicySimulation
from kinemime.robots.policies.policy import Policy

PIECES = (("segments/86_01.amc", 20.8, 29.0), ("13_29", 31.3, 34.7))  # a walk, a turn and a kick; a squat
SHOT = Shot("whole_body", 105, 8)
VIDEO_SIZE = (960, 720)
PANEL_SIZE = (400, 300)
FPS = 12.5


def performance() -> kinemime.Motion:
    first, *others = (kinemime.transcribe(take(*piece), tolerance_degrees=1) for piece in PIECES)
    score = first.join(*others)
    return mannequin_motion(score.times(), play(score, score.times()).values)


def panel(body: AnimatedMesh, camera: Camera, title: str) -> list[np.ndarray]:
    renderer = Renderer(body.mesh, PANEL_SIZE, body.stature, body.backdrop)
    images = [renderer.draw(poses, camera).copy() for poses in body.each_pose()]
    for image in images:
        label(image, title, 0.65)
    return images


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policy_film")
    parser.add_argument("policy", type=Path)
    parser.add_argument("gif", type=Path)
    arguments = parser.parse_args()
    robot = kinemime.Robot.load(G1)
    performer = performance()
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder) / "performer.mp4"
        webcam = render_performer(performer, video, size=VIDEO_SIZE, camera=SHOT)
        motion = followed(robot, PolicySimulation(robot, Policy.load(arguments.policy)), tracked(video))
    print(*motion.notes or ["The robot stayed up."], sep="\n")

    time = frame_times(performer.time, FPS)
    body = animate_robot(robot, motion, time)
    # The tracker's x axis points at the webcam, so this is the same view.
    view = {"azimuth": 0.0, "elevation": np.radians(SHOT.elevation_degrees), "fov_degrees": SHOT.fov_degrees}
    camera = Camera.framing(body.outline.reshape(-1, 3), PANEL_SIZE, margin=0.3, **view)
    panels = panel(animate_performer(performer, time), webcam, "Webcam"), panel(body, camera, "G1, under physics")
    images = [np.hstack(pair) for pair in zip(*panels, strict=True)]
    write_gif(arguments.gif, images, images[::12], FPS)


if __name__ == "__main__":
    main()
