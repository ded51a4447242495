"""The G1's messages. The two that pass 500 times a second are NumPy records, laid out as the maker's C structs.

DDS compares the two sides' descriptions of a type, so every name here is the maker's.
"""

import zlib
from typing import Any, Self

import numpy as np
from cyclonedds.idl import make_idl_struct, types

STATE_TOPIC = "rt/lowstate"
ARMS_TOPIC = "rt/arm_sdk"
WHOLE_BODY_TOPIC = "rt/lowcmd"
REQUEST_TOPIC = "rt/api/motion_switcher/request"
RESPONSE_TOPIC = "rt/api/motion_switcher/response"
CHECK_MODE = 1001  # asks for the name of the maker's controller that is running

_CDR_LITTLE_ENDIAN = b"\0\1\0\0"
_BIT_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(data: bytes | bytearray) -> int:
    """The maker's CRC takes each 32-bit word top bit first, and zlib's each byte bottom bit first."""
    reflected = zlib.crc32(np.frombuffer(data, "<u4").byteswap().tobytes().translate(_BIT_REVERSED)) ^ 0xFFFFFFFF
    return int.from_bytes(reflected.to_bytes(4, "little").translate(_BIT_REVERSED), "big")


class _Packed:
    """On the wire the first motor follows the fields before it at once, so it is 4 bytes shorter than the struct."""

    layout = np.dtype([])
    motors_at = 0

    def __init__(self, struct: bytes | None = None) -> None:
        self.struct = bytearray(struct or self.layout.itemsize)
        self.fields: Any = np.frombuffer(self.struct, self.layout)[0]

    @property
    def intact(self) -> bool:
        return int(self.fields["crc"]) == crc(self.struct[:-4])

    def serialize(self, **_: object) -> bytes:
        at = self.motors_at
        struct = self.struct
        self.fields["crc"] = crc(struct[:-4])
        return b"".join((_CDR_LITTLE_ENDIAN, struct[: at - 2], struct[at : at + 2], struct[at + 4 :]))

    @classmethod
    def deserialize(cls, data: bytes) -> Self:
        at = cls.motors_at
        wire = data[4 : cls.layout.itemsize]
        return cls(b"".join((wire[: at - 2], b"\0\0", wire[at - 2 : at], b"\0\0", wire[at:])))


def _record(name: str, **fields: Any) -> Any:
    """A field is a NumPy type's name or another record, alone or with a count."""
    described = {}
    laid_out = []
    for key, field in fields.items():
        kind, *count = field if isinstance(field, tuple) else (field,)
        if isinstance(kind, str):
            idl = getattr(types, kind)
            dtype = "u1" if kind == _U8 else kind
        else:
            idl = kind
            dtype = kind.layout
        described[key] = types.array[idl, count[0]] if count else idl
        laid_out.append((key, dtype, tuple(count)))
    record: Any = make_idl_struct(name, f"unitree_hg.msg.dds_.{name}", described)
    record.layout = np.dtype(laid_out, align=True)
    return record


def _packed(record: Any, motors: str) -> Any:
    """Cyclone describes the record to the other side, and leaves its bytes to us."""
    packed: Any = type(record)(record.__name__, (_Packed, record), {})
    packed.__idl__ = record.__idl__
    packed.layout = record.layout
    packed.motors_at = record.layout.fields[motors][1]
    return packed


# Cyclone 0.10, which the G1 runs, calls an 8-bit number a byte. Described as uint8, it crashes the other side.
_F32 = "float32"
_U8 = "byte"
_U32 = "uint32"
_MOTOR_COMMAND = _record("MotorCmd_", mode=_U8, q=_F32, dq=_F32, tau=_F32, kp=_F32, kd=_F32, reserve=_U32)
_MOTOR_STATE = _record(
    "MotorState_",
    mode=_U8,
    q=_F32,
    dq=_F32,
    ddq=_F32,
    tau_est=_F32,
    temperature=("int16", 2),  # of the casing and the winding
    vol=_F32,
    sensor=(_U32, 2),
    motorstate=_U32,  # an error code, or 0
    reserve=(_U32, 4),
)
_IMU = _record(
    "IMUState_", quaternion=(_F32, 4), gyroscope=(_F32, 3), accelerometer=(_F32, 3), rpy=(_F32, 3), temperature="int16"
)
_COMMAND = _record(
    "LowCmd_", mode_pr=_U8, mode_machine=_U8, motor_cmd=(_MOTOR_COMMAND, 35), reserve=(_U32, 4), crc=_U32
)
_STATE = _record(
    "LowState_",
    version=(_U32, 2),
    mode_pr=_U8,
    mode_machine=_U8,
    tick=_U32,
    imu_state=_IMU,
    motor_state=(_MOTOR_STATE, 35),
    wireless_remote=(_U8, 40),
    reserve=(_U32, 4),
    crc=_U32,
)
LowCommand = _packed(_COMMAND, "motor_cmd")
LowState = _packed(_STATE, "motor_state")


def _rpc_struct(name: str, **fields: Any) -> Any:
    return make_idl_struct(name, f"unitree_api.msg.dds_.{name}", fields)


_Identity = _rpc_struct("RequestIdentity_", id=types.int64, api_id=types.int64)
_Lease = _rpc_struct("RequestLease_", id=types.int64)
_Policy = _rpc_struct("RequestPolicy_", priority=types.int32, noreply=bool)
_Status = _rpc_struct("ResponseStatus_", code=types.int32)
_RequestHeader = _rpc_struct("RequestHeader_", identity=_Identity, lease=_Lease, policy=_Policy)
_ResponseHeader = _rpc_struct("ResponseHeader_", identity=_Identity, status=_Status)
Request = _rpc_struct("Request_", header=_RequestHeader, parameter=str, binary=types.sequence[types.byte])
Response = _rpc_struct("Response_", header=_ResponseHeader, data=str, binary=types.sequence[types.byte])


def mode_request(number: int) -> Any:
    return Request(_RequestHeader(_Identity(number, CHECK_MODE), _Lease(0), _Policy(0, False)), "{}", [])


def response_to(request: Any, data: str) -> Any:
    return Response(_ResponseHeader(request.header.identity, _Status(0)), data, [])
