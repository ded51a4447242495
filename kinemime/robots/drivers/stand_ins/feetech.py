"""A bus of STS3215s, after the maker's SDK."""

from kinemime.robots.drivers.stand_ins.servo_bus import OVERHEATING, SHUTDOWN_TEMPERATURE, Servo, ServoBusStandIn
from kinemime.robots.profile import TICKS

_HEADER = b"\xff\xff"
MODEL, LEAST, MOST, MODE, TORQUE, GOAL, SPEED, POSITION, HEAT, ERRORS = 3, 9, 11, 33, 40, 42, 46, 56, 63, 65


def _checksum(data: bytes) -> int:
    return ~sum(data) & 0xFF


class FeetechStandIn(ServoBusStandIn):
    driver, width = "feetech", 1

    def new_table(self) -> bytearray:
        table = bytearray(128)
        table[MODEL : MODEL + 2], table[MOST : MOST + 2] = (777).to_bytes(2, "little"), (4095).to_bytes(2, "little")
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

    def live(self, servo: Servo) -> tuple[int, float] | None:
        heat = round(self.temperature[servo.joint])
        if heat > SHUTDOWN_TEMPERATURE:
            servo.table[ERRORS], servo.table[TORQUE] = OVERHEATING, 0
        servo.put(HEAT, 1, heat)
        servo.put(POSITION, 2, self.ticks(servo) % TICKS)
        goal = min(max(servo.get(GOAL, 2), servo.get(LEAST, 2)), servo.get(MOST, 2))
        return (goal, servo.get(SPEED, 2)) if servo.get(TORQUE) else None

    def store(self, servo: Servo, address: int, data: bytes) -> None:
        servo.table[address : address + len(data)] = data
        if address <= GOAL < address + len(data):
            servo.table[TORQUE] = 1  # the maker's examples never switch it on themselves
