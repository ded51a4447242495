"""Runs an interaction in the live loop, and plays its moves in place of the imitation.

It only changes the Target. That reaches the robot through the same backend and safety layer, and nothing here arms it.
"""

from collections.abc import Sequence

from kinemime.common.geometry import Array
from kinemime.motion.target import Target
from kinemime.pipeline.live.answers.interactions import Interaction, Scene
from kinemime.pipeline.live.answers.prepared_move import PreparedMove
from kinemime.pipeline.live.answers.switchover import Switchover
from kinemime.pipeline.live.events import LiveEvent, Outcome
from kinemime.pipeline.live.live_status import AnswerStatus, Switches
from kinemime.pipeline.live.pose_sources import Observation

_STALL_SECONDS = 1.0  # without a frame; the robot has run out of Target by then, and would leap into the move


class Answerer:
    def __init__(self, interaction: Interaction, switches: Switches, *, mirror: bool) -> None:
        self.interaction = interaction  # another may be put here between frames
        self._running = interaction
        self._switches = switches
        self._mirror = mirror
        self._switchover = Switchover(interaction.imitates)
        self._move: PreparedMove | None = None
        self._events: list[LiveEvent] = []
        self._armings = switches.armings
        self._may_move = False
        self._is_file = False
        self._now: float | None = None

    @property
    def is_busy(self) -> bool:
        """Whether an answer is on its way, under way or being eased out of."""
        is_easing = self._now is not None and self._switchover.is_easing(self._now)
        return self._may_move and (self._move is not None or self._running.is_busy or is_easing)

    @property
    def status(self) -> AnswerStatus | None:
        """None while it only imitates."""
        running = self._running
        if running.mode == "imitate":
            return None
        playing = self._move.name if self._move else None
        prompt = f"The robot plays {playing}." if playing else running.prompt if self._may_move else ""
        return AnswerStatus(running.mode, playing, prompt, running.grade)

    def target(
        self, imitation: Target, observation: Observation, features: Array, gestures: Sequence[LiveEvent]
    ) -> Target:
        """What the robot is to follow. `gestures` are the starts and ends that this frame brought."""
        time = observation.pose.time
        now = float(imitation.time[0])
        has_stalled = self._now is not None and now - self._now > _STALL_SECONDS
        self._now = now
        self._is_file |= observation.is_lead_in
        if self._is_interrupted() or has_stalled:
            self._running.interrupt()
            self._end_move(time, "interrupted", imitation)
        elif self._move and now >= self._switchover.move_end:
            self._end_move(time, "finished", imitation)
        if self.interaction is not self._running:
            self._running = self.interaction
            self._events += self._ended(time, "interrupted")
            self._idle(imitation)

        scene = Scene(time, features, imitation, gestures, self._move is not None, self._is_file, observation.is_held)
        if observation.is_lead_in:
            self._running.watch(scene)
        elif self._may_move and (move := self._running.step(scene)):
            self._move = move.mirrored() if self._mirror else move
            self._switchover.play(self._move, imitation)
            self._running.events.append(LiveEvent("answer_start", round(time, 3), move.name))
        return self._switchover.target(imitation)

    def take_events(self) -> list[LiveEvent]:
        events = [*self._events, *self._running.events]
        self._events.clear()
        self._running.events.clear()
        return events

    def close(self, time: float) -> list[LiveEvent]:
        """The run is over."""
        return self._ended(time, "interrupted")

    def _is_interrupted(self) -> bool:
        """A stop counts even if the robot was armed again before this frame came."""
        armings = self._switches.armings
        was_armed = armings != self._armings
        self._armings = armings
        self._may_move = self._switches.safety.mode == "following"
        return was_armed or not self._may_move

    def _end_move(self, time: float, outcome: Outcome, imitation: Target) -> None:
        if self._move:
            self._events += self._ended(time, outcome)
            self._idle(imitation)

    def _ended(self, time: float, outcome: Outcome) -> list[LiveEvent]:
        move = self._move
        self._move = None
        return [LiveEvent("answer_end", round(time, 3), move.name, outcome=outcome)] if move else []

    def _idle(self, imitation: Target) -> None:
        if self._running.imitates:
            self._switchover.imitate(imitation)
        else:
            self._switchover.stand(imitation)
