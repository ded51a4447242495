"""Loads onnxruntime, with no telemetry and no busy-waiting threads."""

import os
from pathlib import Path
from typing import Any


def load_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(network: Path | bytes, threads: int, gpu: Any = None) -> Any:
    """An inference session for an ONNX network, on the CPU unless `gpu` is one of onnxruntime's devices."""
    runtime = load_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A spinning thread would take the core that control or decoding needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if gpu is None:
        return runtime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    options.add_provider_for_devices([gpu], {})
    return runtime.InferenceSession(network, options, enable_fallback=False)
