"""Dynamixel X and MX servos, in Protocol 2.0. The addresses are those of the control table that they share."""

import struct
from collections.abc import Mapping, Sequence

from kinemime.common.errors import MissingExtraError
from kinemime.robots.drivers.servos.bus import Bus, Health, Setup, named_bits
from kinemime.robots.drivers.servos.servo_driver import ServoDriver
from kinemime.robots.robot.profile import TICKS

try:
    import dynamixel_sdk as sdk
except ImportError:
    raise MissingExtraError("The dynamixel driver", "servos") from None

_MX_MODELS = {30, 311, 321}  # MX-28, MX-64 and MX-106 with firmware 2.0
_X_MODELS = {*range(1000, 1400), 1700, 1701, 1710}  # the last are the XC335 and XM335; the XL-320 has another table
# Addresses:
_DRIVE_MODE = 10
_MODE = 11
_HOMING = 20
_MAX_POSITION = 48
_TORQUE = 64
_ERRORS = 70
_WATCHDOG = 98
_PROFILE = 108
_POSITION = 132
_TEMPERATURE = 146
# Values:
_POSITION_MODE = 3
_TIMED_PROFILE = 0x04
_TRIPPED = 0xFF
_WATCHDOG_STEP = 0.02  # s
_SPEED_STEP = 0.229 / 60 * TICKS  # ticks/s
_ERROR_BITS = {1: "a wrong voltage", 4: "overheating", 8: "an encoder fault", 16: "an electrical fault", 32: "overload"}


class DynamixelBus(Bus):
    maker = "Dynamixel"
    bauds = (1_000_000, 57_600, 115_200, 2_000_000, 3_000_000, 4_000_000, 9_600)
    setup_span = (0, 56)
    position_span = (_POSITION, 4)
    health_span = (_TORQUE, _TEMPERATURE + 1 - _TORQUE)
    torque_address = _TORQUE
    overhead = 11

    def __init__(self, port: str) -> None:
        self.port = sdk.PortHandler(port)
        self.packets = sdk.PacketHandler(2.0)

    def set_watchdog(self, ids: Sequence[int], seconds: float) -> None:
        self.write(_WATCHDOG, dict.fromkeys(ids, bytes([round(seconds / _WATCHDOG_STEP)])))

    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        # The profile's acceleration and speed, in which 0 means no limit, and then the goal.
        self.write(
            _PROFILE,
            {
                number: struct.pack("<iii", 0, min(max(round(speed / _SPEED_STEP), 1), 32767), goal)
                for number, (goal, speed) in goals.items()
            },
        )

    def setup(self, data: bytes) -> Setup:
        model = int.from_bytes(data[:2], "little")
        problem = ""
        if model not in _MX_MODELS | _X_MODELS:
            problem = (
                f"is model {model}, and only MX-28, MX-64, MX-106 and the X series from the XL330 up can be driven"
            )
        elif data[_MODE] != _POSITION_MODE:
            problem = f"is in operating mode {data[_MODE]}. Set it to 3, position control, in Dynamixel Wizard"
        elif data[_DRIVE_MODE] & _TIMED_PROFILE:
            problem = "has a time-based profile. Set its drive mode to velocity-based in Dynamixel Wizard"
        (homing,) = struct.unpack_from("<i", data, _HOMING)
        max_goal, min_goal = struct.unpack_from("<ii", data, _MAX_POSITION)
        turn_start = homing if abs(homing) <= TICKS // 4 else 0  # position control ignores a larger one
        return Setup(problem, max(min_goal, turn_start), min(max_goal, turn_start + TICKS - 1), turn_start)

    def position(self, data: bytes) -> int:
        return int.from_bytes(data, "little", signed=True)

    def health(self, data: bytes) -> Health:
        accepts_goals = data[0] == 1 and data[_WATCHDOG - _TORQUE] != _TRIPPED
        return Health(data[0] == 1, accepts_goals, data[-1], named_bits(data[_ERRORS - _TORQUE], _ERROR_BITS))

    def _send_sync_read(self, ids: Sequence[int], address: int, size: int) -> None:
        self.packets.syncReadTx(self.port, address, size, list(ids), len(ids), False)

    def _receive(self) -> tuple[int, bytes] | None:
        packet, result = self.packets.rxPacket(self.port, False)
        if result != sdk.COMM_SUCCESS or packet[8] & 0x7F:  # the top bit only points to the hardware errors
            return None
        return packet[4], bytes(packet[9 : 5 + packet[5] + 256 * packet[6]])

    def _send_sync_write(self, address: int, size: int, flat: list[int]) -> None:
        self.packets.syncWriteTxOnly(self.port, address, size, flat, len(flat))


class DynamixelDriver(ServoDriver):
    bus_class = DynamixelBus
