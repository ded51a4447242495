"""Starts the service: its store, its port, its credentials, and the web server."""

import gc
import shutil
import socket
import ssl
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import uvicorn

from kinemime.common.errors import InputError, MissingExtraError
from kinemime.common.worker_pool import WorkerPool
from kinemime.service.access import LOOPBACK_NAMES, AccessGuard
from kinemime.service.app import build_app
from kinemime.service.components import Components
from kinemime.service.credentials import fingerprint, self_signed_certificate, stored_token
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.limits import LIMITS
from kinemime.service.logs import log, start_logging
from kinemime.service.request_limits import OPEN_PATHS, RequestLimits
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.library_versions import Libraries
from kinemime.service.storage.store import Store
from kinemime.service.streams.pool import StreamPool
from kinemime.service.streams.recordings import recover_recordings
from kinemime.service.streams.stream_settings import ServerSettings

_EVERYWHERE = ("0.0.0.0", "::")
_UNSENT_BYTES = 32_000
_DEFAULT_MOST_CORES = 4
_DEFAULT_CLUSTER_JOBS = 16
# Heavy work that a request waits on runs in other processes, where it cannot hold up the sockets or crash the service.
_REQUEST_WORKERS = 2
_REQUEST_NICENESS = 5
_REQUEST_SECONDS = 300.0  # the first run's compiling fits in this


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    names: Sequence[str] = ()  # further host names to answer to
    certificate: Path | None = None
    key: Path | None = None
    tls: bool | None = None  # by default, wherever others can connect


def serve(
    address: Address,
    data: Path,
    server_settings: ServerSettings,
    announce: Callable[[str, str, list[str]], None],
    *,
    cores: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `announce` gets the link, the token and notes, once the port is open."""
    from joblib import cpu_count  # knows a container's share of the cores

    if scheduler and not find_spec("distributed"):
        raise MissingExtraError("`scheduler=`", "dask")
    with _listen(address) as listener, closing(Store(data)) as store:
        is_local = listener.getsockname()[0].startswith(("127.", "::1"))
        names = _names(address, is_local)
        token = stored_token(store.folder)
        certificate, key, notes = _tls_files(address, is_local, names, store.folder)
        _spool_in(store.folder / "kinemime-spool")

        cores = cores or min(cpu_count(), _DEFAULT_MOST_CORES)
        request_workers = WorkerPool(_REQUEST_WORKERS, _REQUEST_NICENESS, _REQUEST_SECONDS)
        catalog = Catalog(store, request_workers, Libraries(store, request_workers), server_settings.robot)
        jobs = JobQueue(catalog, workers or (_DEFAULT_CLUSTER_JOBS if scheduler else cores), scheduler)
        recover_recordings(store, jobs)
        app = RequestLimits(
            build_app(Components(catalog, jobs, StreamPool(catalog, jobs, server_settings, cores))), store.folder
        )
        config = uvicorn.Config(
            AccessGuard(app, token, names, any_address=not is_local, open_paths=OPEN_PATHS),
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="websockets-sansio",
            ws_max_size=LIMITS.frame_bytes,
            ws_per_message_deflate=False,
            ws_ping_interval=5,
            ws_ping_timeout=20,
            timeout_graceful_shutdown=3,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        start_logging()
        host = f"[{names[0]}]" if ":" in names[0] else names[0]
        port = listener.getsockname()[1]
        announce(f"http{'s' if certificate else ''}://{host}:{port}/?token={token}", token, notes)
        log("listening", host=address.host, port=port, tls=bool(certificate), data=store.folder, cores=cores)
        gc.freeze()
        sys.setswitchinterval(0.001)  # how long a request's thread can keep the sockets waiting
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(address: Address) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.create_server((address.host, address.port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {address.host!r}, port {address.port}: {cause}. Give another `port=` or `host=`."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # else the system would queue minutes of statuses for a slow client
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener


def _names(address: Address, is_local: bool) -> list[str]:
    """The host names that it answers to; the first is for the link."""
    machine = [] if is_local else [socket.gethostname(), socket.gethostname().partition(".")[0] + ".local"]
    given = [*address.names, *([] if address.host in _EVERYWHERE else [address.host])]
    try:
        names = [name.encode("idna").decode().lower() for name in (*given, *machine, *LOOPBACK_NAMES) if name]
    except UnicodeError as error:
        raise InputError(f"`names=` takes a host name, such as robot.example.org ({error}).") from None
    return list(dict.fromkeys(names))


def _tls_files(
    address: Address, is_local: bool, names: list[str], folder: Path
) -> tuple[Path | None, Path | None, list[str]]:
    """The certificate, its key, and what the user should know."""
    if (address.key and not address.certificate) or (address.certificate and address.tls is False):
        raise InputError("`key=` goes with `certificate=`, and neither with `tls=False`.")
    if address.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(address.certificate, address.key, lambda: "")
        except OSError as error:
            raise InputError(
                f"{address.certificate}: This certificate and its key cannot be used ({error.strerror}). "
                "Give both as PEM files with no password, and the key with `key=`."
            ) from None
        return address.certificate, address.key, []
    if address.tls or (address.tls is None and not is_local):
        certificate, key = self_signed_certificate(folder, names)
        note = f"Browsers will warn of the self-made certificate. Its SHA-256 is {fingerprint(certificate)}."
        return certificate, key, [note]
    note = "With no TLS, the token travels in the clear, and browsers give their camera only at localhost."
    return None, None, [] if is_local else [note]


def _spool_in(folder: Path) -> None:
    """Uploads wait on the data's disk: the system's temporary folder is often small, or in memory."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, exist_ok=True)
    tempfile.tempdir = str(folder)
