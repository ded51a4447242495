"""Editable TOML files, each described by a pydantic model."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from kinemime.common.backups import write_with_backup
from kinemime.common.errors import InputError


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path, model: type[Model], remedy: str) -> Model:
    """Read and validate a file. An InputError names the file and the fault, and ends in `remedy`."""
    try:
        return model.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not TOML in UTF-8 ({error}). {remedy}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. {remedy}") from None


def write_toml(table: BaseModel, path: Path) -> None:
    """A different file at `path` is backed up: it may hold edits, or a live measurement that cannot be repeated."""
    import tomli_w

    with write_with_backup(path) as draft:
        draft.write_text(tomli_w.dumps(table.model_dump(exclude_none=True)), "utf-8")
