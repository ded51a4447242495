"""`live` and `play` on hardware drivers, end to end, against the stand-ins."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import tomllib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

from kinemime import DriverChoice, Robot, run_live, transcribe
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.robot.safety_settings import SafetySettings
from tests.movements import performed, standing
from tests.robots.drivers.rigs import HOBBY, g1_like, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals and POSIX signals")
ELBOW = "right_elbow"


def bending(folder, seconds):
    """The right elbow is held bent."""
    from kinemime.motion.channels import CHANNELS

    time, values = standing(seconds, 10)
    values[:, CHANNELS.index("right_arm.fore_forward")] += 0.8
    motion = performed(time, values)
    write_pose_table(motion, folder / "bend.pose.csv")
    transcribe(motion).save(folder / "bend.score.json")
    return folder / "bend.pose.csv", folder / "bend.score.json"


def reaching(stand_in):
    choice = stand_in.choice
    options = [word for item in choice.options.items() for word in ("--driver-option", "=".join(map(str, item)))]
    return ["--robot", stand_in.robot.source, "--driver", choice.name, "--address", choice.address, *options]


@contextmanager
def running(*arguments, **options):
    """The command, and its standard error so far."""
    command, said = [sys.executable, "-m", "kinemime", *map(str, arguments), "--json"], []
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True, **({"stdin": subprocess.DEVNULL} | options)) as run:
        reader = threading.Thread(target=lambda: said.extend(run.stderr))
        reader.start()
        try:
            yield run, lambda word: any(word in line for line in said)
        finally:
            run.kill()
            reader.join()
            print("".join(said))


@pytest.fixture
def hobby():
    with stand_in("feetech", Robot.load(HOBBY)) as servos:
        yield servos


def test_at_a_terminal_enter_arms_any_key_stops_and_ctrl_c_eases_out(hobby, tmp_path):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n")  # typed too early to count
    live = ("live", "--source", bending(tmp_path, 600)[0], "--no-view", "--library", "none", "--countdown", 1)
    with running(*live, *reaching(hobby), stdin=terminal) as (run, has_said):
        until(lambda: has_said("Enter arms"))
        home = hobby.position[ELBOW]
        assert hobby.commands == 0
        until(lambda: has_said("Moving in") or not os.write(keyboard, b"\n"), 1.5)
        until(lambda: abs(hobby.position[ELBOW] - home) > 0.4)
        os.write(keyboard, b" ")
        until(lambda: has_said("STOPPED"))
        count = hobby.commands
        until(lambda: hobby.commands > count + 60)
        held = hobby.position[ELBOW]
        os.write(keyboard, b"\n")
        until(lambda: hobby.commands > count + 160)
        run.send_signal(signal.SIGINT)
        assert json.loads(run.stdout.read())["faults"] == [] and run.wait() == 0
    assert abs(held - home) > 0.3 and abs(hobby.position[ELBOW] - home) < 0.1
    os.close(keyboard), os.close(terminal)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_play_eases_out_when_it_is_terminated_or_killed(hobby, tmp_path, ending):
    with running("play", bending(tmp_path, 60)[1], "--arm", "--countdown", 1, *reaching(hobby)) as (run, has_said):
        until(lambda: has_said("Moving in"))
        home, (control,) = hobby.position[ELBOW], psutil.Process(run.pid).children()
        until(lambda: abs(hobby.position[ELBOW] - home) > 0.4)
        run.send_signal(ending)
        until(lambda: not control.is_running() or control.status() == psutil.STATUS_ZOMBIE)
        assert run.wait() != 0 and has_said("Checking in simulation") and not has_said("Traceback")
    assert abs(hobby.position[ELBOW] - home) < 0.1


def test_an_error_of_the_source_eases_out_and_is_raised(hobby, tmp_path):
    home = []

    def fail(status):
        if status.safety.mode == "counting":
            home[:] = [hobby.position[ELBOW]]
        elif home and abs(hobby.position[ELBOW] - home[0]) > 0.4:
            raise RuntimeError("unplugged")

    with pytest.raises(RuntimeError, match="unplugged"):
        run_live(bending(tmp_path, 60)[0], robot=HOBBY, driver=hobby.choice, show=fail, arm=True, countdown=1)
    assert abs(hobby.position[ELBOW] - home[0]) < 0.1


def test_a_blocked_joint_ends_play_with_the_cause_and_a_flight_record(kinemime, hobby, tmp_path):
    hobby.blocked.add(ELBOW)
    run = kinemime("play", bending(tmp_path, 60)[1], "--arm", "--countdown", 1, "--json", *reaching(hobby), input="")
    result = json.loads(run.stdout)
    assert run.returncode == 1 and ELBOW in result["faults"][0] and not result["finished"]
    with np.load(result["notes"][0].split(" is in ")[1].rstrip(".")) as record:
        assert len(record["time"]) > 10


def test_without_arming_or_in_a_dry_run_nothing_is_sent(kinemime, hobby, tmp_path):
    poses, score = bending(tmp_path, 0.5)
    for command in (("play", score), ("live", "--source", poses, "--no-view")):
        run = kinemime(*command, *reaching(hobby), input="")
        assert run.returncode == 2 and "--arm" in run.stderr
    run = kinemime("live", "--source", poses, "--no-view", "--dry-run", "--countdown", 1, *reaching(hobby), input="")
    assert run.returncode == 0 and f"{ELBOW} " in run.stderr and hobby.commands == 0


def test_a_g1_whose_own_controller_runs_gets_no_whole_body_command(kinemime, tmp_path):
    with stand_in("unitree", g1_like(tmp_path), whole_body=True) as g1:
        g1.controller = "ai"
        run = kinemime("play", bending(tmp_path, 0.5)[1], "--arm", *reaching(g1), input="")
    assert run.returncode == 2 and "debug mode" in run.stderr and g1.commands == 0


def test_simulated_conditions_are_refused_for_a_real_robot():
    from kinemime.robots.conditions import Conditions

    with pytest.raises(ValueError, match="for a simulated robot"):
        run_live(driver=DriverChoice("feetech", "nowhere"), conditions=Conditions(payload=1))


def test_the_manuals_examples_work(tmp_path, monkeypatch, capsys):
    root = HOBBY.parents[2]
    monkeypatch.chdir(root)
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", (root / "docs/hardware.md").read_text("utf-8"), re.DOTALL))
    exec(examples["python"], {})
    assert capsys.readouterr().out == "True []\n"
    shown = SafetySettings(**tomllib.loads(examples["toml"])["safety"])
    assert shown.model_copy(update={"temperature": None, "ranges": {}, "keep_out": []}) == SafetySettings()


def test_a_stop_from_another_process_halts_the_easing_out_of_an_orphaned_control_process(hobby, tmp_path):
    with running("play", bending(tmp_path, 60)[1], "--arm", "--countdown", 1, *reaching(hobby)) as (run, has_said):
        until(lambda: has_said("Moving in"))
        home, (control,) = hobby.position[ELBOW], psutil.Process(run.pid).children()
        switch = StopSwitch(next(Path(word) for word in control.cmdline() if "kinemime-control-" in word), control.pid)
        until(lambda: has_said("Following"))
        bent = hobby.position[ELBOW]
        run.kill()
        until(lambda: abs(hobby.position[ELBOW] - bent) > 0.1)
        switch.press()
        pressed_at = hobby.position[ELBOW]
        until(lambda: not switch.is_running)
    assert abs(hobby.position[ELBOW] - pressed_at) < 0.1 and abs(pressed_at - home) > 0.2


def test_an_answer_waits_for_arming_and_a_stop_ends_it(hobby, tmp_path):
    score = bending(tmp_path, 50)[1]
    events = []
    frames = Counter()
    elbow = {}

    def operate(status):
        mode = status.safety.mode
        frames[mode] += 1
        if mode == "disarmed" and frames[mode] == 30:
            assert hobby.commands == 0 and not events
            elbow["home"] = hobby.position[ELBOW]
            status.switches.arm()
        elif mode == "following" and abs(hobby.position[ELBOW] - elbow["home"]) > 0.4:
            status.switches.halt()
        elif mode == "stopped" and frames[mode] in (8, 20):
            assert abs(hobby.position[ELBOW] - elbow.setdefault("held", hobby.position[ELBOW])) < 0.02
        elif frames["stopped"] > 20:
            raise KeyboardInterrupt

    still = performed(*standing(120, 10))
    run_live(still, robot=HOBBY, driver=hobby.choice, coach=score, countdown=1, show=operate, on_event=events.append)
    assert "held" in elbow and (events[-1].event, events[-1].outcome) == ("answer_end", "interrupted")
