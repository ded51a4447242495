"""A bus of STS3215s, after the maker's SDK."""

import math

from kinemime.common.geometry import Array
from kinemime.robots.drivers.stand_ins.servo_bus import OVERHEATING, SHUTDOWN_TEMPERATURE, Servo, ServoBusStandIn
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS

_HEADER = b"\xff\xff"
# Addresses:
MODEL = 3
MIN_POSITION = 9
MAX_POSITION = 11
MODE = 33
TORQUE = 40
GOAL = 42
SPEED = 46
POSITION = 56
TEMPERATURE = 63
ERRORS = 65
ACCELERATION = 41
LOCK = 55
ACCELERATION_CAP = 85
# Values:
_FACTORY_CAP = 50
_ACCELERATION_STEP = 100  # ticks/s²


def _checksum(data: bytes) -> int:
    return ~sum(data) & 0xFF


class Ramp:
    """A servo's own trapezoidal velocity profile to its goal, in ticks."""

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
        table[MODEL : MODEL + 2] = (777).to_bytes(2, "little")
        table[MAX_POSITION : MAX_POSITION + 2] = (4095).to_bytes(2, "little")
        table[ACCELERATION_CAP] = _FACTORY_CAP
        return table

    def next_packet(self, received: bytearray) -> tuple[int, int, bytes] | None:
        while (start := received.find(_HEADER)) >= 0 and len(received) >= start + 4:
            end = start + 4 + received[start + 3]
            if len(received) < end:
                break
            packet = bytes(received[start + 2 : end])
            del received[:end]
            if len(packet) > 3 and _checksum(packet[:-1]) == packet[-1]:
                return packet[0], packet[2], packet[3:-1]
        return None

    def answer(self, servo: Servo, data: bytes) -> bytes:
        body = bytes([servo.id, len(data) + 2, servo.get(ERRORS), *data])
        return _HEADER + body + bytes([_checksum(body)])

    def motor_command(self, seconds: float) -> Array:
        for number, ramp in self._ramps.items():
            servo = self.servos[number]
            goal = min(max(servo.get(GOAL, 2), servo.get(MIN_POSITION, 2)), servo.get(MAX_POSITION, 2))
            steps = min(servo.get(ACCELERATION) or 255, servo.get(ACCELERATION_CAP) or 255)
            ramp.advance(goal, servo.get(SPEED, 2) or math.inf, steps * _ACCELERATION_STEP, seconds)
        return super().motor_command(seconds)

    def update_servo(self, servo: Servo) -> tuple[int, float] | None:
        temperature = round(self.temperature[servo.joint])
        if temperature > SHUTDOWN_TEMPERATURE:
            servo.table[ERRORS] = OVERHEATING
            servo.table[TORQUE] = 0
        servo.put(TEMPERATURE, 1, temperature)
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
