"""Runs a network on a GPU, through onnxruntime's WebGPU provider (the `gpu` extra), if that is faster."""

import threading
import time
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from kinemime.common.onnx_runtime import load_runtime, open_session
from kinemime.pipeline.tracking.networks.model_files import Model, converted_model

_MAX_GPU_TIME = 0.8  # as a fraction of the CPU's; a virtual machine's GPU can be many times slower
_GPU_LOCK = threading.Lock()  # all sessions share one queue of commands


@cache  # a session keeps nothing between runs, so all trackers share one
def fastest_session(model: Model, threads: int) -> Any:
    """An inference session for the model, on the CPU or the GPU, whichever a short benchmark favours."""
    on_cpu = open_session(converted_model(model), threads)
    if not _gpus():
        return on_cpu
    with _GPU_LOCK:
        try:
            on_gpu = open_session(converted_model(model, floats=True), threads, _gpus()[0])
            is_faster = _inference_seconds(on_gpu) < _MAX_GPU_TIME * _inference_seconds(on_cpu)
        except Exception:  # onnxruntime's errors share no base class, and a card may lack its driver
            is_faster = False
    return _LockedSession(on_gpu) if is_faster else on_cpu


@cache
def _gpus() -> list[Any]:
    if not find_spec("onnxruntime_ep_webgpu"):
        return []
    import onnxruntime_ep_webgpu as provider

    runtime = load_runtime()
    runtime.register_execution_provider_library("webgpu", provider.get_library_path())
    return [device for device in runtime.get_ep_devices() if device.ep_name == provider.get_ep_name()]


def _inference_seconds(session: Any) -> float:
    inputs = {"picture": np.zeros(session.get_inputs()[0].shape, np.uint8)}
    times = []
    for _ in range(4):
        started = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - started)
    return min(times)


class _LockedSession:
    def __init__(self, session: Any) -> None:
        self._session = session

    def run(self, outputs: None, inputs: dict[str, Any]) -> Any:
        with _GPU_LOCK:
            return self._session.run(outputs, inputs)
