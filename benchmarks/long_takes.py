"""Inputs of any length, made from short real ones."""

import re
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path


def split_bvh(path: Path) -> tuple[str, list[str]]:
    head, last, rows = re.split(r"(Frame Time.*\n)", path.read_text().rstrip())
    return head + last, rows.split("\n")


def write_bvh(path: Path, head: str, rows: Iterator[str] | list[str], count: int) -> Path:
    with path.open("w") as file:
        file.write(re.sub(r"Frames:\s*\d+", f"Frames: {count}", head))
        file.writelines(f"{row}\n" for row in islice(rows, count))
    return path


def there_and_back(take: Path, path: Path, frames: int) -> Path:
    head, rows = split_bvh(take)
    return write_bvh(path, head, cycle(rows[1:] + rows[-2:1:-1]), frames)
