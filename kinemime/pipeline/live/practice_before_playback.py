"""Practice before a performance in real time: as fast as it can run, and then handed to the control process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinemime.motion.target import Target
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.performance import score_target
from kinemime.pipeline.practice.memory_store import Learning


@contextmanager
def practised_target(take: Take) -> Iterator[tuple[Target, Learning | None]]:
    """The Target before any retiming, and what the robot knows for it. The take's notes say how practice went."""
    settings = take.settings
    target = score_target(take.score, speed=settings.speed)
    learner = take.learner()
    if learner is None:
        yield target, None
        return
    from kinemime.pipeline.practice.repetitions import practise_score
    from kinemime.robots.practice.cerebellum import movement_key
    from kinemime.robots.retarget import retimed

    played, score_time = retimed(take.robot, target) if settings.retime else (target, None)
    trial = settings.driver, settings.conditions, take.progress
    take.notes += practise_score(
        take.robot, take.score, settings.speed, played, score_time, learner.memory, settings.practice, *trial
    )
    take.notes += learner.finish()
    with tempfile.TemporaryDirectory(prefix="kinemime-practice-") as folder:
        file = Path(folder) / "memory.npz"
        learner.memory.save(file, take.robot)
        yield target, Learning(str(file), saves=False, movement=movement_key(played), notifies=False)
