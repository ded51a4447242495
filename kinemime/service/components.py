"""The components of a running service, as a dependency that routes take."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from kinemime.service.jobs.queue import JobQueue
from kinemime.service.storage.catalog import Catalog
from kinemime.service.streams.pool import StreamPool


@dataclass(frozen=True)
class Components:
    catalog: Catalog
    jobs: JobQueue
    streams: StreamPool


async def _components(connection: HTTPConnection) -> Components:
    return connection.app.state.components


Service = Annotated[Components, Depends(_components)]
