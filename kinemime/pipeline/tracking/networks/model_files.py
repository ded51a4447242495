"""The model files: downloaded once from MediaPipe's release, verified, converted to ONNX and cached."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from kinemime.common.atomic_files import atomic_write
from kinemime.common.errors import InputError
from kinemime.common.folders import default_cache_folder, existing_or_writable_file

# The last release that bundles the networks. They are the same in the wheel of every system.
_RELEASE = "mediapipe==0.10.21"
_PIP_DOWNLOAD = "download --no-deps --only-binary=:all: --python-version 3.11 --platform manylinux_2_28_x86_64"
_FETCH_SECONDS = 900
# Part of each converted file's name: raise it when the conversion changes.
_CONVERSION = 5


@dataclass(frozen=True)
class Model:
    """One of MediaPipe's TensorFlow Lite networks, and how it is converted."""

    module: str  # its folder in the wheel
    name: str
    sha256: str
    outputs: tuple[str, ...]
    black_level: float = 0.0  # the input value for black; white is 1
    float_layers: int | None = None  # convolutions that stay in float32, before the 8-bit ones; None for all
    border: int = 0  # pixels at each side of the input that the converted network leaves out

    @property
    def file_name(self) -> str:
        return f"{self.name}.tflite"


DETECTOR = Model(
    "pose_detection",
    "pose_detection",
    "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    ("Identity", "Identity_1"),
    black_level=-1.0,
)
# Its third output, a segmentation mask, costs over a quarter of the time and is left out.
BODY = Model(
    "pose_landmark",
    "pose_landmark_full",
    "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    ("Identity", "Identity_1", "Identity_3", "Identity_4"),
    float_layers=3,
    border=16,
)
HAND = Model(
    "hand_landmark",
    "hand_landmark_full",
    "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
    ("Identity", "Identity_1", "Identity_2"),
    float_layers=3,
)
MODELS = (DETECTOR, BODY, HAND)


def converted_model(model: Model, floats: bool = False) -> Path:
    """The path of the model's ONNX file in the cache, converted on first use. A GPU needs `floats`."""
    float_layers = None if floats else model.float_layers
    kind = "floats" if float_layers is None else "bytes"
    path = _cached(f"{model.name}.{model.sha256[:8]}.{kind}.v{_CONVERSION}.onnx")
    if not path.is_file():
        from kinemime.pipeline.tracking.networks.pruning import pruned
        from kinemime.pipeline.tracking.networks.quantization import quantized
        from kinemime.pipeline.tracking.networks.tflite_graph import to_onnx

        network = to_onnx(original_model(model), model.outputs, model.black_level)
        network = pruned(network, model.border) if model.border else network
        _save(network if float_layers is None else quantized(network, float_layers), path)
    return path


def fetch_models(folder: Path) -> list[Path]:
    """Saves MediaPipe's files in a folder that `KINEMIME_MODELS` can name on a machine with no network."""
    for model in MODELS:
        _save(original_model(model), folder / model.file_name)
    return [folder / model.file_name for model in MODELS]


def _cached(name: str) -> Path:
    return existing_or_writable_file(default_cache_folder() / "models" / name)


def _save(content: bytes, path: Path) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def _is_intact(model: Model, folder: Path) -> bool:
    path = folder / model.file_name
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == model.sha256


def original_model(model: Model) -> bytes:
    """MediaPipe's own file, from `KINEMIME_MODELS` if that is set."""
    named = os.environ.get("KINEMIME_MODELS")
    folder = Path(named) if named else _cached(model.file_name).parent
    if not named and not _is_intact(model, folder):
        _download(folder)
    if not _is_intact(model, folder):
        raise InputError(
            f"{folder / model.file_name} is missing or is not the file that MediaPipe released. On a machine with a "
            "network, run `kinemime models fetch` with KINEMIME_MODELS unset; then set that to the folder it wrote."
        )
    return (folder / model.file_name).read_bytes()


def _download(folder: Path) -> None:
    print(f"Downloading the tracking models ({_RELEASE}, 36 MB), this once...", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-P", "-m", "pip", *_PIP_DOWNLOAD.split(), "--no-input", "-d", scratch, _RELEASE]
        has_home = default_cache_folder().is_absolute()
        try:
            subprocess.run(
                [*command, "--disable-pip-version-check"],
                env=None if has_home else os.environ | {"HOME": scratch},  # pip does not start without one
                capture_output=True,
                errors="replace",
                check=True,
                timeout=_FETCH_SECONDS,
            )
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                for model in MODELS:
                    _save(wheel.read(f"mediapipe/modules/{model.module}/{model.file_name}"), folder / model.file_name)
        except (subprocess.SubprocessError, zipfile.BadZipFile, KeyError) as error:
            output = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else ""
            cause = output.rpartition("\n")[2] or type(error).__name__
            raise InputError(
                f"The tracking models could not be fetched with pip ({cause}). Check the network, or run "
                "`kinemime models fetch` on another machine, copy its folder here and set KINEMIME_MODELS to it."
            ) from error
