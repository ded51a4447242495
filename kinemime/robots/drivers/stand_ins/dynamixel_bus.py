"""A bus of XL430s, after the maker's manual."""

from kinemime.common import clock
from kinemime.robots.drivers.stand_ins.servo_bus import OVERHEATING, SHUTDOWN_TEMPERATURE, Servo, ServoBusStandIn
from kinemime.robots.robot.profile import TICKS

_HEADER = b"\xff\xff\xfd\x00"
_UNSTUFFED = b"\xff\xff\xfd"
_STUFFED = b"\xff\xff\xfd\xfd"
# Addresses:
MODEL = 0
MODE = 11
MAX_POSITION = 48
MIN_POSITION = 52
TORQUE = 64
ERRORS = 70
WATCHDOG = 98
SPEED = 112
GOAL = 116
POSITION = 132
TEMPERATURE = 146
# Values:
TRIPPED = 0xFF


def _crc(data: bytes | bytearray) -> bytes:
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return crc.to_bytes(2, "little")


def _remainder(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


_CRC_TABLE = [_remainder(byte << 8) for byte in range(256)]


class DynamixelStandIn(ServoBusStandIn):
    driver = "dynamixel"
    width = 2

    def new_table(self) -> bytearray:
        table = bytearray(256)
        table[MODEL : MODEL + 2] = (1060).to_bytes(2, "little")
        table[MAX_POSITION : MAX_POSITION + 2] = (4095).to_bytes(2, "little")
        table[MODE] = 3
        return table

    def next_packet(self, received: bytearray) -> tuple[int, int, bytes] | None:
        while (start := received.find(_HEADER)) >= 0 and len(received) >= start + 7:
            end = start + 7 + int.from_bytes(received[start + 5 : start + 7], "little")
            if len(received) < end:
                break
            packet = bytes(received[start:end])
            del received[:end]
            if _crc(packet[:-2]) == packet[-2:]:
                return packet[4], packet[7], packet[8:-2].replace(_STUFFED, _UNSTUFFED)
        return None

    def answer(self, servo: Servo, data: bytes) -> bytes:
        body = bytes([0x55, 0x80 if servo.get(ERRORS) else 0, *data]).replace(_UNSTUFFED, _STUFFED)
        packet = _HEADER + bytes([servo.id]) + (len(body) + 2).to_bytes(2, "little") + body
        return packet + _crc(packet)

    def update_servo(self, servo: Servo) -> tuple[int, float] | None:
        ticks = self.ticks(servo)
        temperature = round(self.temperature[servo.joint])
        if temperature > SHUTDOWN_TEMPERATURE:
            servo.table[ERRORS] = OVERHEATING
            servo.table[TORQUE] = 0
        servo.put(TEMPERATURE, 1, temperature)
        reported = self.reported_ticks(servo)
        servo.put(POSITION, 4, reported % TICKS if servo.get(TORQUE) else reported)
        if not servo.get(TORQUE):
            return None
        if 0 < servo.get(WATCHDOG) < TRIPPED and clock.now() - servo.heard_at > 0.02 * servo.get(WATCHDOG):
            servo.put(WATCHDOG, 1, TRIPPED)
            servo.put(GOAL, 4, ticks % TICKS)
        return servo.get(GOAL, 4), servo.get(SPEED, 4) * 0.229 / 60 * TICKS

    def store(self, servo: Servo, address: int, data: bytes) -> None:
        if address <= GOAL < address + len(data):
            goal = int.from_bytes(data[GOAL - address :][:4], "little", signed=True)
            if servo.get(WATCHDOG) == TRIPPED or not servo.get(MIN_POSITION, 4) <= goal <= servo.get(MAX_POSITION, 4):
                return
        is_locked = address < TORQUE and servo.get(TORQUE)
        if not (is_locked or (address == TORQUE and servo.get(ERRORS))):
            servo.table[address : address + len(data)] = data
