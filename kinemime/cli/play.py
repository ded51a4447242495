"""`kinemime play`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemime.cli.arming import ArmOption, CountdownOption, DryRunOption, Terminal
from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.convert import OUTPUT_HELP, convert_one
from kinemime.cli.options import (
    AddressOption,
    AnyDriverOption,
    DriverSettingsOption,
    FpsOption,
    LibraryOption,
    NoMendOption,
    ReportOption,
    RetimeOption,
    RobotOption,
    SimulateOption,
    StiffnessOption,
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
from kinemime.robots.safety.status import COUNTDOWN_SECONDS

if TYPE_CHECKING:
    from kinemime.pipeline.convert.settings import Settings
    from kinemime.robots.drivers.choice import DriverChoice


def play(
    score: Annotated[
        Path, typer.Argument(metavar="SCORE", help="A .score.json file, or with --library a primitive's name.")
    ],
    outputs: Annotated[list[Path] | None, typer.Option("--output", "-o", metavar="OUT", help=OUTPUT_HELP)] = None,
    robot: RobotOption = "adonis",
    driver: AnyDriverOption = None,
    address: AddressOption = None,
    driver_options: DriverSettingsOption = None,
    arm: ArmOption = False,
    countdown: CountdownOption = COUNTDOWN_SECONDS,
    dry_run: DryRunOption = False,
    fps: FpsOption = None,
    speed: Annotated[float, typer.Option(metavar="X", help="Play X times as fast.")] = 1.0,
    library: LibraryOption = None,
    size: Annotated[float, typer.Option(metavar="X", help="Make the movement X times as large.")] = 1.0,
    mirror: Annotated[bool, typer.Option("--mirror", help="Perform it with the other side of the body.")] = False,
    goal: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z", help="Send the wrist here: metres forward, left and up from its shoulder."),
    ] = None,
    via: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[F,]X,Y,Z",
            help="Take the wrist through here, at the fraction F of the time. Give it once for each point.",
        ),
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(metavar="N", help="Repeat it N times, or for N cycles if it is rhythmic.")
    ] = None,
    stiffness: StiffnessOption = None,
    retime: RetimeOption = False,
    no_mend: NoMendOption = False,
    simulate: SimulateOption = False,
    policy: PolicyOption = None,
    push: PushOption = None,
    tilt: TiltOption = 0.0,
    payload: PayloadOption = 0.0,
    delay: DelayOption = 0.0,
    no_predictor: NoPredictorOption = False,
    balance: BalanceOption = None,
    practice: PracticeOption = 0,
    fresh: FreshOption = False,
    report: ReportOption = False,
    as_json: JsonOption = False,
) -> None:
    """Perform a score or a learned primitive: into files with -o, or else in real time on the driver."""
    from kinemime.pipeline.convert.settings import Settings
    from kinemime.primitives.learned.performing import PlayOptions
    from kinemime.robots.drivers.choice import DriverChoice

    choice = DriverChoice.parse(driver, address, driver_options)
    if outputs and (dry_run or not choice.simulated):
        raise InputError("With -o the motion is written, and no real robot is driven. Leave out -o, or the driver.")
    if outputs and (arm or countdown != COUNTDOWN_SECONDS):
        raise InputError("With -o the motion is written, and no robot is armed. Leave out --arm and --countdown.")
    if no_mend and not (outputs or policy):
        raise InputError("In real time the controller keeps the balance, and nothing is mended. Leave out --no-mend.")
    if simulate and not choice.simulated:
        raise InputError("--simulate is for a simulated robot. Leave it out, or the driver.")
    if policy and (dry_run or arm or not choice.simulated):
        raise InputError("A policy runs only in simulation. Leave out --policy, or the real robot's options.")
    if practice and not choice.simulated:
        raise InputError("Only a simulated robot can practise. Leave out --practice, or the driver.")
    is_score = score.suffix.lower() == ".json"
    play_options = PlayOptions(
        size, mirror, _point(goal) if goal else None, repeat, via=tuple(map(_via_point, via or ()))
    )
    if not is_score and not library:
        way_out = (
            f"Make one with: kinemime convert {score} -o take.score.json"
            if score.suffix
            else "For a learned primitive, add --library."
        )
        raise InputError(f"{score}: This is not a score. {way_out}")
    if is_score and play_options != PlayOptions():
        raise InputError(f"{score}: --size, --mirror, --goal, --via and --repeat are for a learned primitive only.")
    if is_score and library:
        raise InputError(f"{score}: A score carries the primitives that it uses. Leave out --library.")
    settings = Settings(
        library=library,
        play_options=None if is_score else play_options,
        robot=robot,
        stiffness=stiffness.absolute() if stiffness else None,
        fps=fps,
        speed=speed,
        retime=retime,
        mend=not no_mend,
        simulate=simulate or not outputs,
        policy=policy,
        driver=driver if choice.simulated else None,
        conditions=conditions_from(push, tilt, payload, delay, no_predictor, balance),
        practice=practice,
        fresh=fresh or not choice.simulated,
    )
    if outputs:
        convert_one(score, outputs, settings, report, as_json)
    elif report:
        raise InputError("--report writes its page beside an output. Add one, such as -o take.joints.csv.")
    elif policy:
        _under_policy(score, settings, as_json)
    else:
        _in_real_time(score, settings, as_json, choice, arm=arm, countdown=countdown, dry_run=dry_run)


def _under_policy(score: Path, settings: "Settings", as_json: bool) -> None:
    """Says whether the policy follows the score, and writes nothing."""
    from kinemime.pipeline.convert.option_scopes import check_settings
    from kinemime.pipeline.convert.take import Take

    with progress_bars() as progress:
        take = Take(score, settings, progress)
        check_settings([take], [".joints.csv"])
        motion = take.performed()
    print_notes(take.notes)
    duration = float(motion.time[-1] - motion.time[0])
    facts: dict = {"input": str(score), "robot": take.robot.name, "duration": round(duration, 4)}
    facts |= {"notes": take.notes, "fell_at": motion.fell_at, "finished": True, "faults": []}
    verb = "followed" if motion.fell_at is None else "did not follow"
    print_result(as_json, facts, f"The policy {verb} {score}: {duration:.1f} s.")
    if motion.fell_at is not None:
        raise typer.Exit(1)


def _in_real_time(score: Path, settings: "Settings", as_json: bool, choice: "DriverChoice", **arming: Any) -> None:
    from kinemime.pipeline.convert.take import Take
    from kinemime.pipeline.live.playback import play_in_real_time
    from kinemime.pipeline.live.practice_before_playback import practised_target

    with (
        progress_bars() as progress,
        practised_target(take := Take(score, settings, progress)) as (target, learning),
        Terminal(hardware=not choice.simulated) as terminal,
    ):
        done = play_in_real_time(
            target,
            take.robot.source,
            driver=choice,
            conditions=settings.conditions,
            retime=settings.retime,
            operator=terminal,
            learning=learning,
            progress=progress,
            **arming,
        )
    done.notes[:0] = take.notes
    print_notes([*done.faults, *done.notes])
    facts: dict = {"input": str(score), "robot": take.robot.name, "duration": round(done.duration, 4)}
    fell_at = done.motion and done.motion.fell_at
    facts |= {"notes": done.notes, "fell_at": fell_at, "finished": done.is_finished, "faults": done.faults}
    verb = "performed" if done.is_finished else "did not finish"
    sentence = (
        "The dry run sent nothing."
        if arming["dry_run"]
        else f"{take.robot.name} {verb} {score}: {done.duration:.1f} s."
    )
    print_result(as_json, facts, sentence)
    if fell_at is not None or done.faults or not done.is_finished:
        raise typer.Exit(1)


def _point(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--goal takes three numbers with commas between, such as 0.4,0,0.2, not {text!r}.") from None
    return x, y, z


def _via_point(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--via takes numbers with commas between, such as 0.3,0,0.4, not {text!r}.") from None
