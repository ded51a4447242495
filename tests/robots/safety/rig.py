import numpy as np

from kinemime.robots.real.real_robot import RealRobot
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import write_profile
from kinemime.robots.robot.safety_settings import SafetySettings
from tests.robots.bodies import arms, movement
from tests.robots.safety.mock_robot import MockRobot

OVERHEAD = movement(1, **arms(0.3, 1.1, 0.3, 0.0))
FORWARD = movement(1, **arms(1.3, 0.0, 0.3, 0.0))


def with_safety(folder, **settings):
    profile = Robot.load("adonis").profile.model_copy(update={"urdf": "adonis", "safety": SafetySettings(**settings)})
    write_profile(profile, folder / "robot.toml")
    return Robot.load(folder / "robot.toml")


class Rig:
    """A mock robot under the controller and the safety layer of real ones, on a virtual clock."""

    def __init__(self, records, robot="adonis", commanded=None, period=0.01, pose=None, **options):
        self.robot = Robot.load(robot)
        self.mock = MockRobot(self.robot, commanded, period)
        for name, angle in (pose or {}).items():
            self.mock.position[self.robot.joint_index(name)] = angle
        self.home, self.now, self.target = self.mock.position.copy(), 0.0, OVERHEAD
        self.real = RealRobot(self.robot, self.mock, records=records, **options)
        self.real.start(self.target)
        self.safety, self.interlock = self.real.safety, self.real.safety.interlock

    def run(self, seconds, seen=True):
        for _ in range(round(seconds / self.mock.period)):
            self.now += self.mock.period
            if seen:
                self.interlock.seen_at = self.now
            self.real.step(self.target, self.now)
        return self

    def arm(self, then=0.0):
        self.interlock.arm(self.now, 1.0)
        return self.run(1.0 + then)

    def quit(self):
        self.safety.leave()
        while not self.safety.has_left():
            self.run(self.mock.period, seen=False)
        return self.safety.close()

    @property
    def sent(self):
        return np.array([command.position for command in self.mock.commands])

    @property
    def speeds(self):
        return np.abs(np.diff(self.sent, axis=0)).max(axis=1) / self.mock.period

    @property
    def is_held(self):
        last = self.mock.commands[-1]
        return self.speeds[-3:].max() < 1e-3 and (last.stiffness > 0).all()

    @property
    def is_smooth(self):
        return np.abs(np.diff(self.sent, 2, axis=0)).max() <= 20.001 * self.mock.period**2
