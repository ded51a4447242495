"""`kinemime serve`"""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.cli.options import AddressOption, AnyDriverOption, CamerasOption, DriverSettingsOption, RobotOption
from kinemime.common.errors import InputError
from kinemime.common.folders import can_write


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 serves other machines too.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8750,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where everything is kept; by default in the user's data folder.")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name", metavar="HOST", envvar="KINEMIME_NAME", help="A host name that clients use. May be repeated."
        ),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(metavar="PEM", help="For HTTPS. Without it, one is made when serving others.")
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's key.")] = None,
    tls: Annotated[
        bool | None,
        typer.Option("--tls/--no-tls", envvar="KINEMIME_TLS", help="HTTPS; by default everywhere but on loopback."),
    ] = None,
    robot: RobotOption = "adonis",
    driver: AnyDriverOption = None,
    address: AddressOption = None,
    driver_options: DriverSettingsOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read the real robot, and send it nothing.")] = False,
    sources: Annotated[
        list[str] | None,
        typer.Option("--source", metavar="0|FILE|URL", help="The camera that the server offers (0), or none."),
    ] = None,
    cameras: CamerasOption = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="How many serve streams; by default all, up to 4.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, max=256, help="How many jobs run at once.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", envvar="KINEMIME_SCHEDULER", help="Run jobs on this Dask cluster.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Imitate, teach and convert from a browser or over HTTP, until Ctrl-C is pressed."""
    from kinemime.robots.drivers.choice import DriverChoice
    from kinemime.service import server
    from kinemime.service.streams.stream_settings import checked_server_settings

    def announce(url: str, token: str, notes: list[str]) -> None:
        print_result(as_json, {"url": url, "token": token}, f"Open {url}")
        print_notes(notes)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.serve(
        server.Address(host, port, names or (), certificate, key, tls),
        data or _default_data_folder(),
        checked_server_settings(robot, DriverChoice.parse(driver, address, driver_options), dry_run, sources, cameras),
        announce,
        cores=cores,
        workers=workers,
        scheduler=scheduler,
    )


def _default_data_folder() -> Path:
    """Unlike a cache it never falls back to the temporary folder, where recordings would not last."""
    from platformdirs import user_data_path

    with suppress(RuntimeError):  # the user has no home
        folder = user_data_path("kinemime") / "service"
        if can_write(folder.parent):
            return folder
    raise InputError("The service keeps its files in your home, which cannot be written. Name a folder with --data.")
