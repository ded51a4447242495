"""A LeRobot dataset, version 3: a folder with an episode for each take."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.robot_layouts import ROOT_COLUMNS
from kinemime.pipeline.formats.writers.dataset_folder import dataset_folder

_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_FILES_IN_A_CHUNK = 1000


def write_lerobot(episodes: Iterable[tuple[str, RobotMotion]], robot_name: str, fps: int, path: Path) -> None:
    """Each episode is its task's name and a motion at `fps`. An action is the next frame's joint angles."""
    import pandas

    rows: list[dict[str, Any]] = []
    with dataset_folder(path) as draft:
        (draft / "meta/episodes/chunk-000").mkdir(parents=True)
        for number, (task, motion) in enumerate(episodes):
            start = rows[-1]["dataset_to_index"] if rows else 0
            chunk, file = divmod(number, _FILES_IN_A_CHUNK)
            columns = _columns(motion, fps, number, start)
            _write_frames(columns, draft / _DATA.format(chunk_index=chunk, file_index=file))
            rows.append(
                {"episode_index": number, "tasks": [task], "length": len(motion)}
                | {"data/chunk_index": chunk, "data/file_index": file}
                | {"dataset_from_index": start, "dataset_to_index": start + len(motion)}
                | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0}
                | {f"stats/{key}/{name}": value for key in columns for name, value in _stats(columns[key]).items()}
            )
        names = {
            "observation.state": motion.joint_names,
            "action": motion.joint_names,
            "observation.root": ROOT_COLUMNS,
            "observation.environment_state": ROOT_COLUMNS,
        }
        features = {
            key: {"dtype": column.dtype.name, "shape": [column[0].size], "names": names.get(key)}
            for key, column in columns.items()
        }
        info = {
            **{"codebase_version": "v3.0", "robot_type": robot_name, "fps": fps, "features": features},
            **{"total_episodes": len(rows), "total_frames": rows[-1]["dataset_to_index"], "total_tasks": len(rows)},
            **{"chunks_size": _FILES_IN_A_CHUNK, "data_files_size_in_mb": 100, "video_files_size_in_mb": 200},
            **{"splits": {"train": f"0:{len(rows)}"}, "data_path": _DATA, "video_path": None},
        }
        meta = draft / "meta"
        tasks = pandas.Index([row["tasks"][0] for row in rows], name="task")
        pandas.DataFrame(rows).to_parquet(meta / "episodes/chunk-000/file-000.parquet", index=False)
        pandas.DataFrame({"task_index": list(range(len(rows)))}, index=tasks).to_parquet(meta / "tasks.parquet")
        (meta / "info.json").write_text(json.dumps(info, indent=2))
        (meta / "stats.json").write_text(json.dumps({key: _pooled(rows, key) for key in columns}, indent=2))


def _columns(motion: RobotMotion, fps: int, episode: int, start: int) -> dict[str, np.ndarray]:
    frames = np.arange(len(motion), dtype=np.int64)
    root = np.hstack([motion.root_pos, motion.root_wxyz]).astype(np.float32)
    return {
        "observation.state": motion.joint_pos.astype(np.float32),
        "observation.root": root,
        "observation.environment_state": root,  # ACT and the diffusion policy refuse to train without it or a camera
        "action": motion.joint_pos[np.minimum(frames + 1, frames[-1])].astype(np.float32),
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full_like(frames, episode),
        "index": start + frames,
        "task_index": np.full_like(frames, episode),
    }


def _write_frames(columns: dict[str, np.ndarray], path: Path) -> None:
    import pyarrow.parquet

    lists = pyarrow.FixedSizeListArray.from_arrays
    table = {
        key: lists(column.ravel(), column.shape[1]) if column.ndim > 1 else column for key, column in columns.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(table), path)


def _stats(column: np.ndarray) -> dict[str, Any]:
    rows = column.reshape(len(column), -1).astype(np.float64)
    stats = {name: getattr(rows, name)(axis=0).tolist() for name in ("min", "max", "mean", "std")}
    quantiles = {f"q{share:02d}": np.percentile(rows, share, axis=0).tolist() for share in (1, 10, 50, 90, 99)}
    return stats | {"count": [len(rows)]} | quantiles


def _pooled(rows: list[dict[str, Any]], key: str) -> dict[str, list[float]]:
    """As LeRobot pools its episodes' statistics: quantiles too are averaged by length."""
    prefix = f"stats/{key}/"
    each = {
        name.removeprefix(prefix): np.array([row[name] for row in rows]) for name in rows[0] if name.startswith(prefix)
    }
    weights = each["count"][:, 0]
    pooled = {name: np.average(values, axis=0, weights=weights) for name, values in each.items()}
    spread = np.average(each["std"] ** 2 + (each["mean"] - pooled["mean"]) ** 2, axis=0, weights=weights)
    pooled |= {"min": each["min"].min(0), "max": each["max"].max(0), "count": each["count"].sum(0), "std": spread**0.5}
    return {name: values.tolist() for name, values in pooled.items()}
