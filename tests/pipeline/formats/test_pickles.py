"""The unpickler gives what Python's gives for data, and runs nothing."""

import argparse
import collections
import io
import os
import pickle
import sys
import zlib
from pathlib import Path

import joblib
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.pipeline.formats.readers.pickles import files, limits
from kinemime.pipeline.formats.readers.pickles.files import unpickle
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.torch_files import Tensor, save_as_torch

TABLE = np.arange(24.0).reshape(4, 6)
DATA = {
    "arrays": [TABLE, np.asfortranarray(TABLE), TABLE.astype(">f4")[::2], TABLE > 7, TABLE[:0], TABLE.astype("f2")],
    "text": ["é", b"\xff\0", np.array(["left", "right"])],
    "numbers": [1, -(2**70), 0.5, True, None, np.float32(1.5), np.int64(-3)],
    "nested": collections.OrderedDict(inner=collections.defaultdict(list, last=[TABLE])),
}


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 5000)
    for module in (limits, files):
        monkeypatch.setattr(module, "MAX_BYTES", 1_000_000)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol_gives_the_data(protocol):
    np.testing.assert_equal(unpickle(pickle.dumps(DATA, protocol)), DATA)


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_joblibs_files_give_the_data(compress):
    joblib.dump(DATA | {"objects": np.array(["a", 1], object)}, file := io.BytesIO(), compress)
    np.testing.assert_equal(unpickle(file.getvalue()), DATA | {"objects": ["a", 1]})


def test_an_array_of_python_2_is_read():
    saved = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\ntcnumpy\ndtype\n(S'f8'\nI0\n"
        b"I1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\x00\\x00\\x00\\x00\\x00\\x00\\xf8?'\ntb."
    )
    assert unpickle(saved) == pickle.loads(saved, encoding="latin1") == [1.5]


def test_settings_beside_the_arrays_are_left_out():
    saved = {np.int64(3): {"args": argparse.Namespace(video=Path("a.mp4")), "fps": 30}}
    assert unpickle(pickle.dumps(saved)) == {"3": {"args": None, "fps": 30}}


SAVERS = {
    "old.pkl": lambda value, path: path.write_bytes(pickle.dumps(value, 0)),
    "new.pkl": lambda value, path: path.write_bytes(pickle.dumps(value, 5)),
    "packed.joblib": lambda value, path: joblib.dump(np.array([value]), path, 3),
    "take.pt": save_as_torch,
    "take.npy": lambda value, path: np.save(path, value),
    "take.npz": lambda value, path: np.savez(path, **value),
}


@pytest.mark.parametrize("name", SAVERS)
def test_no_file_runs_code(tmp_path, name):
    trace = tmp_path / "trace"
    for payload in (
        Calls(os.mkdir, str(trace)),
        Calls(eval, f"open({str(trace)!r}, 'w')"),
        Calls(np.memmap, str(trace), "u1", "w+", 0, 1),
        Calls(pickle.loads, pickle.dumps(Calls(os.mkdir, str(trace)))),
        Calls(Path.touch, trace),
    ):
        SAVERS[name]({"poses": payload}, tmp_path / name)
        with pytest.raises(InputError, match=f"{name}.*may not run code"):
            load(tmp_path / name)
        assert not trace.exists()


def test_no_file_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "chumpy.py").write_text(f"open({str(tmp_path / 'trace')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    assert unpickle(b"cchumpy\nCh\n)R.") is None
    for other_ways in (b"(ichumpy\nCh\n.", b"(cchumpy\nCh\no.", b"\x82\x01.", b"Pchumpy\n."):
        with pytest.raises(InputError):
            unpickle(other_ways)
    assert "chumpy" not in sys.modules and not (tmp_path / "trace").exists()


def doubling(times):
    value = []
    for _ in range(times):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (pickle.dumps(doubling(30)), "separate values"),
        (b"N" * 6000 + b".", "separate values"),
        (b"N" + b"\x85" * 2000 + b".", "nested"),
        (b"]q\0h\0a.", "holds itself"),
        (pickle.dumps([np.zeros(1000)] * 1000), "unpacks to"),
        (pickle.dumps(["a" * 9000] * 1000), "unpacks to"),
        (zlib.compress(bytes(2_000_000)), "unpacks to"),
        (pickle.dumps(Calls(np.ndarray, (10**12,), "f8", b"")), "unpacks to"),
        (pickle.dumps(Calls(np.ndarray, (-1,), "f8", b"12345678")), "damaged"),
        (pickle.dumps(Calls(np.ndarray, (9,), "f8", b"12345678")), "damaged"),
        (pickle.dumps(Calls(bytearray, 10**12)), "damaged"),
        (pickle.dumps(np.zeros(2, "f8,O")), "records"),
        (b"\x8e" + (2**62).to_bytes(8, "little"), "damaged"),
        (pickle.dumps(2**999), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_file_cannot_ask_for_much(small_limits, saved, words):
    with pytest.raises(InputError, match=words):
        unpickle(saved)


def test_bytes_are_never_taken_for_pointers():
    assert unpickle(pickle.dumps(Calls(np.ndarray, (1,), "O", b"12345678"))) == b"12345678"


@pytest.mark.parametrize(
    ("offset", "shape", "strides"),
    [(0, (5,), (1,)), (4, (1,), (1,)), (-1, (1,), (1,)), (0, (2,), (-1,)), (0, (3,), (2**60,)), (0, (10**12,), (0,))],
)
def test_a_tensor_stays_inside_its_storage(tmp_path, offset, shape, strides):
    save_as_torch(Tensor([1, 2, 3, 4], offset, shape, strides), path := tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"damaged|unpacks to"):
        unpickle(path.read_bytes())


def test_damage_gives_data_or_an_input_error():
    joblib.dump(DATA, file := io.BytesIO())
    random = np.random.default_rng(0)
    refused = 0
    for whole in (pickle.dumps(DATA, 2), pickle.dumps(DATA, 5), file.getvalue()):
        for _ in range(150):
            data = np.frombuffer(whole, np.uint8).copy()
            data[random.integers(len(data), size=2)] = random.choice(data, 2)
            try:
                unpickle(data.tobytes())
            except InputError:
                refused += 1
    assert refused > 200
