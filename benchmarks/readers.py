"""Our reader of pickles against PyTorch's own files, and the cost of tone mapping."""

import io
import pickle
import time
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime.pipeline.formats.readers.pickles.files import unpickle
from kinemime.pipeline.video_source import first_frame
from kinemime.pipeline.video_source.tone_mapping import tone_mapped

HLG = 18
BT2020 = 9


def run() -> Iterator[Figure]:
    yield _torch_files() if find_spec("torch") else Figure("PyTorch's tensors", "needs the `training` extra")
    image = np.resize(first_frame(DATA / "video" / "arms_overhead.mp4").image_bgr, (1080, 1920, 3))
    start = time.process_time()
    for _ in range(20):
        tone_mapped(image, HLG, BT2020)
    yield Figure("Tone mapping a 1080p frame", f"{(time.process_time() - start) / 20 * 1000:.0f} ms")


def _torch_files() -> Figure:
    import torch

    table = torch.arange(60.0).reshape(3, 4, 5)
    kinds = (torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool)
    views = [table, table[1], table.permute(2, 0, 1), table[:, ::2, 1:], table[0, 0].expand(7, 5), table[0, 0, 3]]
    tensors = [*views, table[:0], torch.nn.Parameter(table), *map(table.to, kinds)]
    savers = (
        torch.save,
        lambda value, file: torch.save(value, file, _use_new_zipfile_serialization=False),
        pickle.dump,
    )
    same = []
    for save in savers:
        save(tensors, file := io.BytesIO())
        pairs = zip(unpickle(file.getvalue()), tensors, strict=True)
        same += [np.array_equal(ours, theirs.detach().double().numpy()) for ours, theirs in pairs]
    return Figure("PyTorch's tensors that are read exactly", f"{sum(same)} of {len(same)}", "all", all(same))
