"""What a running service is made of."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from kinemime.service.jobs.queue import JobQueue
from kinemime.service.storage.catalog import Catalog
from kinemime.service.streams.pool import StreamPool


@dataclass(frozen=True)
class Parts:
    catalog: Catalog
    jobs: JobQueue
    streams: StreamPool


async def _parts(connection: HTTPConnection) -> Parts:
    return connection.app.state.parts


Service = Annotated[Parts, Depends(_parts)]
