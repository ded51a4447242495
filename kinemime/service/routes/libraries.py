"""Libraries of learned gestures."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from kinemime.common.errors import InputError
from kinemime.pipeline.learn.from_moves import teach_move
from kinemime.primitives.learned import library as learned
from kinemime.primitives.learned.performing import MOST_REPEATS, PlayOptions, score_of
from kinemime.service.client_errors import NotFoundError
from kinemime.service.components import Service
from kinemime.service.request_models import DEFAULT_LIBRARY, Id, Name, RequestModel
from kinemime.service.routes.common import BYTES, OneFile, Undoable, binary_response
from kinemime.service.routes.scores import SCORE_RESPONSE
from kinemime.service.storage.library_versions import History, merged_with
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import file_name, file_name_for, save

router = APIRouter(prefix="/api/libraries", tags=["libraries"])

Expected = Annotated[str | None, Query(description="The edit that is meant. If another is next, nothing is done.")]


class Gesture(BaseModel):
    name: str
    kind: Literal["rhythmic", "discrete"]
    duration: float
    parts: list[str]
    examples: int


class Library(BaseModel):
    id: str
    name: str
    created: str | None
    built_in: bool
    can_delete: bool
    can_undo: bool
    to_undo: str | None = Field(description="The edit that `undo` would take back, in words.")
    to_redo: str | None
    gestures: list[Gesture]
    counter_examples: int


class LibraryName(RequestModel):
    name: Name


class NewLibrary(LibraryName):
    copy_of: Id | None = None


class Renaming(RequestModel):
    old: Name
    new: Name


class Removal(RequestModel):
    names: list[Name] = Field(min_length=1, max_length=learned.MOST_GESTURES)


class Merging(RequestModel):
    library: Id


class SavedMove(RequestModel):
    score: Id
    move: int = Field(ge=1, description="Its place in the stored score's `moves`, from 1.")
    name: Name | None = Field(default=None, description="Of the gesture. By default it is the move's.")


@router.get("")
def list_libraries(service: Service) -> list[Library]:
    return list(map(_library_model, service.catalog.libraries.all()))


@router.post("", status_code=201)
def create_library(service: Service, new: NewLibrary) -> Library:
    libraries = service.catalog.libraries
    return _library_model(libraries.create(new.name, None if new.copy_of is None else libraries.path(new.copy_of)))


@router.post("/import", status_code=201)
def import_library(service: Service, file: OneFile) -> Library:
    """From a `.kmlib` file."""
    with service.catalog.store.draft() as folder:
        path = save(file.file, folder / file_name(file.filename or ""))
        return _library_model(service.catalog.libraries.create(path.stem, path))


@router.get("/{id}")
def get_library(service: Service, id: str) -> Library:
    return _library_model(service.catalog.libraries.get(id))


@router.patch("/{id}")
def rename_library(service: Service, id: str, new: LibraryName) -> Library:
    return _library_model(service.catalog.libraries.rename(id, new.name))


@router.delete("/{id}", status_code=204)
def delete_library(service: Service, id: str, undoable: Undoable = False) -> None:
    service.catalog.libraries.delete(id, undoable)


@router.get("/{id}/file", response_class=FileResponse, responses=binary_response(BYTES, "The .kmlib file"))
def download_library(service: Service, id: str) -> FileResponse:
    library = service.catalog.libraries.get(id)
    return FileResponse(library.files["0"], media_type=BYTES, filename=file_name_for(library.name, ".kmlib"))


@router.post("/{id}/rename")
def rename_gesture(service: Service, id: str, names: Renaming) -> Library:
    library = service.catalog.libraries.editable(id)
    _check_holds(library, names.old)
    if names.new != names.old and names.new in _names_in(library):
        raise InputError(f"There is already a gesture “{names.new}”. Choose another name, or remove that one first.")
    return _library_model(service.catalog.libraries.edit(id, learned.Library.renamed, names.old, names.new))


@router.post("/{id}/remove")
def remove_gestures(service: Service, id: str, removal: Removal) -> Library:
    _check_holds(service.catalog.libraries.editable(id), *removal.names)
    return _library_model(service.catalog.libraries.edit(id, learned.Library.without, *removal.names))


@router.post("/{id}/merge")
def merge_library(service: Service, id: str, other: Merging) -> Library:
    """Takes in another's gestures. Those of one name become one, learned from the examples of both."""
    return _library_model(
        service.catalog.libraries.edit(id, merged_with, service.catalog.libraries.path(other.library))
    )


@router.post("/{id}/moves")
def save_move(service: Service, id: str, saved: SavedMove) -> Library:
    """Learns a stored score's move as a gesture, or as one more example of the gesture of that name."""
    score = service.catalog.store.get("score", saved.score).files["score"]
    return _library_model(service.catalog.libraries.edit(id, teach_move, score, saved.move, saved.name))


@router.post("/{id}/undo")
def undo_edit(service: Service, id: str, expected: Expected = None) -> Library:
    """Takes back the last edit of its gestures or counter-examples, whoever made it."""
    return _library_model(service.catalog.libraries.undo(id, expected))


@router.post("/{id}/redo")
def redo_edit(service: Service, id: str, expected: Expected = None) -> Library:
    """Makes the last edit that was undone again. A new edit ends that."""
    return _library_model(service.catalog.libraries.redo(id, expected))


@router.get("/{id}/score", response_class=Response, responses=SCORE_RESPONSE)
def gesture_score(
    service: Service,
    id: str,
    gesture: str,
    mirror: bool = False,
    size: Annotated[float, Query(ge=0.05, le=4)] = 1.0,
    repeat: Annotated[int, Query(ge=0, le=MOST_REPEATS, description="0 is once, or a few cycles of a rhythm.")] = 0,
) -> Response:
    """A score that performs one gesture."""
    library = service.catalog.libraries.get(id)
    _check_holds(library, gesture)
    play_options = PlayOptions(size, mirror, repeat=repeat or None)
    text = service.catalog.workers.call(_score_text, library.files["0"], gesture, play_options)
    return Response(text, media_type="application/json")


def _score_text(library: Path, gesture: str, play_options: PlayOptions) -> str:
    return score_of(learned.Library.load(library)[gesture], play_options).to_text()


def _library_model(library: StoredRecord) -> Library:
    history = History.of(library)
    is_built_in = library.id == "starter"
    return Library(
        **history.kept[0]._asdict(),
        id=library.id,
        name=library.name,
        created=None if is_built_in else library.created,
        built_in=is_built_in,
        can_delete=not is_built_in and library.id != DEFAULT_LIBRARY,
        can_undo=history.to_undo is not None,
        to_undo=history.to_undo,
        to_redo=history.to_redo,
    )


def _names_in(library: StoredRecord) -> list[str]:
    return [gesture["name"] for gesture in History.of(library).kept[0].gestures]


def _check_holds(library: StoredRecord, *names: str) -> None:
    held = _names_in(library)
    if missing := [name for name in names if name not in held]:
        raise NotFoundError(f"The library has no gesture {missing[0][:80]!r}. It has: {', '.join(held) or 'none'}.")
