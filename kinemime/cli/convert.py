"""`kinemime convert`"""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import (
    CamerasOption,
    DriverOption,
    FpsOption,
    HandsOption,
    InputFpsOption,
    LibraryOption,
    MirrorOption,
    NoMendOption,
    PerformerOption,
    PersonOption,
    ReportOption,
    RetimeOption,
    RobotOption,
    SimulateOption,
    StiffnessOption,
    StretchOption,
    ToleranceOption,
    TrackerOption,
)
from kinemime.cli.trials import (
    BalanceOption,
    DelayOption,
    FreshOption,
    NoPredictorOption,
    PayloadOption,
    PolicyOption,
    PracticeOption,
    PushOption,
    TiltOption,
    conditions_from,
)
from kinemime.common.errors import InputError
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES

if TYPE_CHECKING:
    from kinemime.pipeline.convert.conversion import Converted
    from kinemime.pipeline.convert.settings import Settings

_MAX_PRINTED_FINDINGS = 3
OUTPUT_HELP = (
    "Write this file. Its ending picks the format: .pose.csv, .bvh, .score.json, .joints.csv, .npz, .unitree.csv, "
    ".mjlab.npz, .gmr.pkl, .mcap, .lerobot, .mp4, .gif or .report.html. May be repeated."
)


def convert(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Motion files, videos, or folders of them.")],
    outputs: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="OUT", help=f"{OUTPUT_HELP} For several inputs, give a folder."),
    ],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="F",
            help="Write a folder's files in this format (joints.csv by default). May be repeated.",
        ),
    ] = None,
    start: Annotated[
        float | None, typer.Option(metavar="S", help="Leave out what comes before this time. The outputs start at 0.")
    ] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="Leave out what comes after this time.")] = None,
    stance: Annotated[bool, typer.Option("--stance", help="Begin and end in the robot's rest stance.")] = False,
    split: Annotated[
        bool, typer.Option("--split", help="Write a clip for each move: dance.npz becomes dance_01_NAME.npz and so on.")
    ] = False,
    robot: RobotOption = "adonis",
    library: LibraryOption = None,
    tolerance: ToleranceOption = DEFAULT_TOLERANCE_DEGREES,
    fps: FpsOption = None,
    mirror: MirrorOption = False,
    stiffness: StiffnessOption = None,
    retime: RetimeOption = False,
    no_mend: NoMendOption = False,
    simulate: SimulateOption = False,
    policy: PolicyOption = None,
    driver: DriverOption = None,
    push: PushOption = None,
    tilt: TiltOption = 0.0,
    payload: PayloadOption = 0.0,
    delay: DelayOption = 0.0,
    no_predictor: NoPredictorOption = False,
    balance: BalanceOption = None,
    practice: PracticeOption = 0,
    fresh: FreshOption = False,
    report: ReportOption = False,
    mapping: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the joint names, unit or up axis from this TOML file.")
    ] = None,
    body: Annotated[
        str | None, typer.Option(metavar="FILE", help="Apply the input's angles to this ASF, robot or SMPL model.")
    ] = None,
    input_fps: InputFpsOption = None,
    take: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read this animation or person from a file that has several.")
    ] = None,
    tracker: TrackerOption = "onnx",
    hands: HandsOption = False,
    person: PersonOption = None,
    cameras: CamerasOption = None,
    performer: PerformerOption = None,
    stretch: StretchOption = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Convert N files at once. The default is one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Convert on the Dask cluster at this address.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Retarget motion files or videos to a robot, or convert them to other formats."""
    from kinemime.pipeline.convert.settings import Settings

    # `convert 02.asf 02_01.amc` is one take, and a shell's `*` brings in skeletons that the takes find themselves.
    skeletons = [path for path in inputs if path.suffix.lower() == ".asf"]
    inputs = [path for path in inputs if path not in skeletons] or inputs
    if len(skeletons) == len(inputs) == 1 and inputs[0].suffix.lower() == ".amc":
        body = body or str(skeletons[0])
    settings = Settings(
        mapping=_absolute(mapping),
        body=_absolute_if_file(body) if body else None,
        input_fps=input_fps,
        take=take,
        tracker=tracker,
        hands=hands,
        person=person,
        cameras=_absolute(cameras),
        performer=_absolute(performer),
        start=start,
        end=end,
        stance=stance,
        split=split,
        stretch=stretch,
        tolerance_degrees=tolerance,
        mirror=mirror,
        library=_absolute_if_file(library) if library else None,
        robot=_absolute_if_file(robot),
        stiffness=_absolute(stiffness),
        fps=fps,
        retime=retime,
        mend=not no_mend,
        simulate=simulate,
        policy=_absolute(policy),
        driver=driver,
        conditions=conditions_from(push, tilt, payload, delay, no_predictor, balance),
        practice=practice,
        fresh=fresh,
    )
    if workers and scheduler:
        raise InputError("--workers is for this machine's cores, and a cluster has its own. Leave one of them out.")
    into_folder = (outputs[0].is_dir() or split) and not outputs[0].suffix
    if cameras and len(inputs) > 1 and outputs[0].suffix.lower() not in ("", ".lerobot") and not formats:
        raise InputError(f"{inputs[1]}: For views of one take, run `kinemime track` first, and convert its table.")
    if len(inputs) > 1 or inputs[0].is_dir() or into_folder or formats or scheduler:
        _convert_many(inputs, outputs, formats, settings, workers, scheduler, report, as_json)
    else:
        convert_one(inputs[0], outputs, settings, report, as_json)


def convert_one(source: Path, outputs: list[Path], settings: "Settings", report: bool, as_json: bool) -> None:
    """Converts one input and prints the result. Exits with status 1 if a simulated robot fell."""
    from kinemime.pipeline.convert import conversion
    from kinemime.pipeline.convert.output_formats import REPORT, ending_of
    from kinemime.pipeline.convert.take import Take

    if report and REPORT not in map(ending_of, outputs):
        outputs = [*outputs, outputs[0].with_name(outputs[0].name[: -len(ending_of(outputs[0]))] + REPORT)]
    with progress_bars() as progress:
        done = conversion.convert(Take(source, settings, progress), outputs)
    print_notes(done.notes)
    files = f"{len(done.clips)} clips, from {done.outputs[0]} on" if done.clips else ", ".join(done.outputs)
    wrote = f"Wrote {files}: {done.frames} frames, {done.duration:.1f} s."
    print_result(as_json, asdict(done), "\n".join([wrote, *_verdict_lines(done, _MAX_PRINTED_FINDINGS)]))
    if done.fell_at is not None:
        raise typer.Exit(1)


def _verdict_lines(done: "Converted", most_findings: int) -> list[str]:
    from kinemime.pipeline.reports.verdict import format_finding

    if done.level is None:
        return []
    more = ["  A report (--report) shows the rest."] if len(done.findings) > most_findings > 1 else []
    findings = (f"  {format_finding(finding)}" for finding in done.findings[:most_findings])
    return [f"Verdict: {done.level}. {done.verdict}", *findings, *more]


def _print_take(done: "Converted") -> None:
    """What a batch says of each take as it ends."""
    print_notes(f"{done.input}: {line.strip()}" for line in (*done.notes, *_verdict_lines(done, 1)))


def _convert_many(
    inputs: list[Path],
    outputs: list[Path],
    formats: list[str] | None,
    settings: "Settings",
    workers: int | None,
    scheduler: str | None,
    report: bool,
    as_json: bool,
) -> None:
    from kinemime.pipeline.convert.batch import convert_batch, convert_to_dataset
    from kinemime.pipeline.convert.output_formats import REPORT, WRITERS, ending_named

    folder = outputs[0]
    name = folder.name.lower()
    is_dataset = name.endswith(".lerobot") and not formats
    if len(outputs) > 1 or (name.endswith((*WRITERS, ".csv")) and not is_dataset and not folder.is_dir()):
        raise InputError(f"{outputs[-1]}: A batch goes into one folder. Give -o a folder, and --format the ending.")
    endings = [ending_named(each) for names in formats or ["joints.csv"] for each in names.split(",")]
    if report and is_dataset:
        raise InputError(f"{folder}: A dataset has no place for reports. Write them with -o FOLDER --format report.")
    endings += [REPORT] if report else []
    if scheduler:  # its workers run in other folders
        inputs = [path.absolute() for path in inputs]
        folder = folder.absolute()
    with progress_bars() as progress:
        run = partial(
            convert_batch,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            on_failure=lambda failure: print_notes([f"kinemime: {failure.error}"]),
            on_converted=_print_take,
        )
        result = (
            convert_to_dataset(inputs, folder, settings, run) if is_dataset else run(inputs, folder, endings, settings)
        )
    print_notes(f"Skipped {each.error}" for each in result.without_motion)
    counts = f"{len(result.converted)} converted, {len(result.skipped)} already done, {len(result.failed)} failed"
    index = f" The reports' index is {folder / 'index.html'}." if REPORT in endings else ""
    levels = Counter(done.level for done in result.verdicts)
    totals = f"{levels['clean']} clean, {levels['look']} to look at, {levels['unsafe']} unsafe"
    verdicts = f"\nVerdicts: {totals}. They are listed in {result.table}." if result.table else ""
    print_result(as_json, asdict(result), f"{folder}: {counts}.{index}{verdicts}")
    if fallen := [done for done in result.converted if done.fell_at is not None]:
        print_notes(f"{done.input}: The robot fell at {done.fell_at:.2f} s." for done in fallen)
        raise typer.Exit(1)
    if result.failed:
        raise typer.Exit(2 if all(failure.bad_input for failure in result.failed) else 1)


def _absolute(path: Path | None) -> Path | None:
    """A cluster's workers run in other folders."""
    return None if path is None else path.absolute()


def _absolute_if_file(name: str) -> str:
    """The name of a built-in robot or library is left as it is."""
    return str(Path(name).absolute()) if Path(name).is_file() else name
