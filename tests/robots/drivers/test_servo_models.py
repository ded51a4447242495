"""What the servo drivers know of particular models."""

from importlib.resources import files

import numpy as np
import pytest

from kinemime.robots.drivers.servos.dynamixel import DynamixelBus
from kinemime.robots.drivers.servos.feetech import FeetechBus
from kinemime.robots.drivers.stand_ins import dynamixel_bus as dynamixel
from kinemime.robots.drivers.stand_ins import feetech_bus as feetech
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.robot.profile import TICKS
from tests.robots.drivers.rigs import until

ELBOW = 14
X_TABLE = {"64\t1\ttorque enable", "98\t1\tbus watchdog", "116\t4\tgoal position", "132\t4\tpresent position"}


def is_driven(model):
    table = bytearray(56)
    table[:2], table[dynamixel.MODE] = model.to_bytes(2, "little"), 3
    return not DynamixelBus("unused").setup(bytes(table)).problem


def test_every_dynamixel_with_our_control_table_is_driven_and_no_other():
    tables = files("dynamixel_easy_sdk") / "control_table"
    models = dict(line.split() for line in (tables / "dynamixel.model").read_text().splitlines()[1:] if line.strip())
    assert len(models) > 50
    for number, name in models.items():
        has_our_table = set((tables / name).read_text().lower().splitlines()) >= X_TABLE
        assert is_driven(int(number)) == has_our_table, name


@pytest.mark.parametrize("model", [1700, 1710], ids=["XC335-T332", "XM335-T323"])
def test_x_series_servos_newer_than_the_sdks_list_are_driven(model):
    assert is_driven(model)


def braking_seconds(peer):
    """How long the elbow goes on, once it is told at 2 rad/s to stay where it is."""
    servo, column, step = peer.servos[ELBOW], peer.body.joint_names.index("left_elbow"), 0.002
    servo.put(feetech.SPEED, 2, round(2 / np.pi * TICKS / 2))
    servo.put(feetech.GOAL, 2, peer.ticks(servo) + round(1.5 / servo.tick))
    path = [peer.motor_command(step)[0, column] for _ in range(200)]
    assert (path[-1] - path[-11]) / (10 * step) == pytest.approx(2, abs=0.1)
    servo.put(feetech.GOAL, 2, round(path[-1] / servo.tick + servo.offset))
    path = [peer.motor_command(step)[0, column] for _ in range(200)]
    return np.argmax(path) * step


def test_a_feetech_as_it_comes_from_the_factory_brakes_slowly(hobby):
    peer = stand_in("feetech", hobby)
    peer.servos[ELBOW].put(feetech.TORQUE, 1, 1)
    assert braking_seconds(peer) == pytest.approx(0.26, abs=0.03)


def test_switching_a_feetech_on_lets_it_brake_quickly_and_stores_nothing(hobby):
    with stand_in("feetech", hobby) as peer:
        peer.blocked.add("left_elbow")
        servo, bus = peer.servos[ELBOW], FeetechBus(peer.choice.address)
        bus.open(1_000_000)
        for _ in ("at first", "after losing its power"):
            peer.reboot(ELBOW)
            servo.put(feetech.GOAL, 2, peer.ticks(servo))
            bus.set_torque([ELBOW], on=True)
            until(lambda: servo.get(feetech.TORQUE))
        bus.close()
    assert braking_seconds(peer) < 0.06 and not peer.stored
