"""Networks on a GPU, through onnxruntime's WebGPU provider (the `gpu` extra), where that is quicker."""

import threading
import time
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from kinemime.pipeline.tracking.networks.model_files import Model, converted_model
from kinemime.pipeline.tracking.networks.runtime import load_runtime, open_session

_WORTH_IT = 0.8  # of the processor's time; a virtual machine's GPU can be many times slower
_TURN = threading.Lock()  # all sessions share one queue of commands


@cache  # a session keeps nothing between runs, so all trackers share one
def fastest_session(model: Model, threads: int) -> Any:
    on_processor = open_session(converted_model(model), threads)
    if not _gpus():
        return on_processor
    with _TURN:
        try:
            on_gpu = open_session(converted_model(model, floats=True), threads, _gpus()[0])
            is_quicker = _seconds(on_gpu) < _WORTH_IT * _seconds(on_processor)
        except Exception:  # onnxruntime's errors share no base class, and a card may lack its driver
            is_quicker = False
    return _InTurn(on_gpu) if is_quicker else on_processor


@cache
def _gpus() -> list[Any]:
    if not find_spec("onnxruntime_ep_webgpu"):
        return []
    import onnxruntime_ep_webgpu as provider

    runtime = load_runtime()
    runtime.register_execution_provider_library("webgpu", provider.get_library_path())
    return [device for device in runtime.get_ep_devices() if device.ep_name == provider.get_ep_name()]


def _seconds(session: Any) -> float:
    inputs = {"picture": np.zeros(session.get_inputs()[0].shape, np.uint8)}
    times = []
    for _ in range(4):
        started = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - started)
    return min(times)


class _InTurn:
    def __init__(self, session: Any) -> None:
        self._session = session

    def run(self, outputs: None, inputs: dict[str, Any]) -> Any:
        with _TURN:
            return self._session.run(outputs, inputs)
