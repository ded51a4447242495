"""Feetech STS and SMS servos. Their numbers are little-endian, with the sign in the top bit."""

import struct
from collections.abc import Mapping, Sequence

from kinemime.common.errors import MissingExtraError
from kinemime.robots.drivers.servos.bus import Bus, Health, Setup, named_bits
from kinemime.robots.drivers.servos.servo_driver import ServoDriver
from kinemime.robots.robot.profile import TICKS

try:
    # Another package has the same import name, but not this class.
    from scservo_sdk import COMM_SUCCESS, PortHandler, sms_sts
except ImportError:
    raise MissingExtraError("The feetech driver", "servos") from None

# Addresses:
_SERIES = 3
_MIN_POSITION = 9
_MODE = 33
_TORQUE = 40
_ACCELERATION = 41
_POSITION = 56
_TEMPERATURE = 63
_STATUS = 65
_LOCK = 55  # at 1, a setting is forgotten when the power goes
# In 100 ticks/s². From the factory it is 50, at which a joint needs a quarter of a second to brake from 2 rad/s.
_ACCELERATION_CAP = 85
# Values:
_MAX_ACCELERATION = 254
_SMS = 8
_STS = 9
_SIGN = 0x8000
_ERROR_BITS = {1: "a wrong voltage", 2: "a sensor fault", 4: "overheating", 8: "too much current", 32: "overload"}


class FeetechBus(Bus):
    maker = "Feetech"
    bauds = (1_000_000, 115_200, 500_000, 250_000, 128_000, 57_600, 38_400)
    setup_span = (0, _MODE + 1)
    position_span = (_POSITION, 2)
    health_span = (_TORQUE, _STATUS + 1 - _TORQUE)
    torque_address = _TORQUE
    overhead = 6

    def __init__(self, port: str) -> None:
        self.port = PortHandler(port)
        self.packets = sms_sts(self.port)

    def set_torque(self, ids: Sequence[int], on: bool) -> None:
        if on:  # each time, since a servo that lost its power has its own cap again
            self.write(_LOCK, dict.fromkeys(ids, b"\x01"))
            self.write(_ACCELERATION_CAP, dict.fromkeys(ids, bytes([_MAX_ACCELERATION])))
        super().set_torque(ids, on)

    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        # Acceleration, goal, time and speed, in which 0 means the most that it allows. A packet holds 30 servos.
        data = [
            (number, struct.pack("<BHHH", 0, goal, 0, min(max(round(speed), 1), _SIGN - 1)))
            for number, (goal, speed) in goals.items()
        ]
        for first in range(0, len(data), 30):
            self.write(_ACCELERATION, dict(data[first : first + 30]))

    def setup(self, data: bytes) -> Setup:
        problem = ""
        if data[_SERIES] not in (_SMS, _STS):
            problem = f"is of series {data[_SERIES]}, and only STS and SMS servos can be driven"
        elif data[_MODE]:
            problem = f"is in mode {data[_MODE]}. Set it to 0, position control, in Feetech's FD program"
        min_goal, max_goal = struct.unpack_from("<HH", data, _MIN_POSITION)
        return Setup(problem, min_goal, min(max_goal or TICKS, TICKS - 1))

    def position(self, data: bytes) -> int:
        return self.packets.scs_tohost(int.from_bytes(data, "little"), 15)

    def health(self, data: bytes) -> Health:
        is_energized = data[0] == 1
        return Health(is_energized, is_energized, data[_TEMPERATURE - _TORQUE], named_bits(data[-1], _ERROR_BITS))

    def _send_sync_read(self, ids: Sequence[int], address: int, size: int) -> None:
        self.packets.syncReadTx(address, size, list(ids), len(ids))

    def _receive(self) -> tuple[int, bytes] | None:
        packet, result = self.packets.rxPacket()
        return (packet[2], bytes(packet[5 : 3 + packet[3]])) if result == COMM_SUCCESS else None

    def _send_sync_write(self, address: int, size: int, flat: list[int]) -> None:
        self.packets.syncWriteTxOnly(address, size, flat, len(flat))


class FeetechDriver(ServoDriver):
    bus_class = FeetechBus
