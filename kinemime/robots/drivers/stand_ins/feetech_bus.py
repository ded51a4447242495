"""A bus of STS3215s, after the maker's SDK."""

import math

from kinemime.common.geometry import Array
from kinemime.robots.drivers.stand_ins.servo_bus import OVERHEATING, SHUTDOWN_TEMPERATURE, Servo, ServoBusStandIn
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS

_HEADER = b"\xff\xff"
MODEL, LEAST, MOST, MODE, TORQUE, GOAL, SPEED, POSITION, HEAT, ERRORS = 3, 9, 11, 33, 40, 42, 46, 56, 63, 65
ACCELERATION = 41
LOCK = 55
ACCELERATION_CAP = 85
_FACTORY_CAP = 50
_ACCELERATION_STEP = 100  # ticks/s²


def _checksum(data: bytes) -> int:
    return ~sum(data) & 0xFF


class Ramp:
    """A servo's own path to its goal, in ticks: as fast as it may go, while it can still brake."""

    def __init__(self, position: float) -> None:
        self.position = position
        self.velocity = 0.0

    def advance(self, goal: int, speed: float, acceleration: float, seconds: float) -> None:
        distance = goal - self.position
        change = acceleration * seconds
        can_brake_from = math.sqrt(change**2 / 4 + 2 * acceleration * abs(distance)) - change / 2
        wanted = math.copysign(min(speed, can_brake_from, abs(distance) / seconds), distance)
        self.velocity = min(max(wanted, self.velocity - change), self.velocity + change)
        self.position += self.velocity * seconds


class FeetechStandIn(ServoBusStandIn):
    driver = "feetech"
    width = 1

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._ramps: dict[int, Ramp] = {}  # of the energized servos
        self.stored: list[tuple[int, int]] = []  # the id and address of each write that would outlast the power

    def new_table(self) -> bytearray:
        table = bytearray(128)
        table[MODEL : MODEL + 2], table[MOST : MOST + 2] = (777).to_bytes(2, "little"), (4095).to_bytes(2, "little")
        table[ACCELERATION_CAP] = _FACTORY_CAP
        return table

    def next_packet(self, heard: bytearray) -> tuple[int, int, bytes] | None:
        while (start := heard.find(_HEADER)) >= 0 and len(heard) >= start + 4:
            if len(heard) < (end := start + 4 + heard[start + 3]):
                break
            packet = bytes(heard[start + 2 : end])
            del heard[:end]
            if len(packet) > 3 and _checksum(packet[:-1]) == packet[-1]:
                return packet[0], packet[2], packet[3:-1]
        return None

    def answer(self, servo: Servo, data: bytes) -> bytes:
        body = bytes([servo.id, len(data) + 2, servo.get(ERRORS), *data])
        return _HEADER + body + bytes([_checksum(body)])

    def motors(self, seconds: float) -> Array:
        for number, ramp in self._ramps.items():
            servo = self.servos[number]
            goal = min(max(servo.get(GOAL, 2), servo.get(LEAST, 2)), servo.get(MOST, 2))
            steps = min(servo.get(ACCELERATION) or 255, servo.get(ACCELERATION_CAP) or 255)
            ramp.advance(goal, servo.get(SPEED, 2) or math.inf, steps * _ACCELERATION_STEP, seconds)
        return super().motors(seconds)

    def live(self, servo: Servo) -> tuple[int, float] | None:
        heat = round(self.temperature[servo.joint])
        if heat > SHUTDOWN_TEMPERATURE:
            servo.table[ERRORS], servo.table[TORQUE] = OVERHEATING, 0
        servo.put(HEAT, 1, heat)
        servo.put(POSITION, 2, self.reported_ticks(servo) % TICKS)
        if not servo.get(TORQUE):
            self._ramps.pop(servo.id, None)
            return None
        return round(self._ramps.setdefault(servo.id, Ramp(self.ticks(servo))).position), 0.0

    def store(self, servo: Servo, address: int, data: bytes) -> None:
        if not (servo.get(LOCK) or TORQUE <= address <= LOCK):
            self.stored.append((servo.id, address))
        servo.table[address : address + len(data)] = data
        if address <= GOAL < address + len(data):
            servo.table[TORQUE] = 1  # the maker's examples never switch it on themselves
