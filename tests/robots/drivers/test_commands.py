"""`kinemime drivers`, and a driver that another package adds."""

import json
import re
import subprocess
import sys

import pytest

from kinemime.common.errors import InputError
from kinemime.common.flags import with_flags
from kinemime.robots.drivers.choice import DriverChoice, added_drivers, open_driver, simulator_name
from kinemime.robots.drivers.conformance import CHECKS, Subject
from tests.robots.drivers.rigs import HOBBY

DOCS = (HOBBY.parents[2] / "docs/drivers.md").read_text("utf-8")


def test_a_stand_in_says_how_to_reach_it_and_a_check_only_reads_it(kinemime):
    command = [sys.executable, "-m", "kinemime", "drivers", "stand-in", "dynamixel", "--robot", HOBBY, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            result = kinemime("drivers", "check", *json.loads(process.stdout.readline())["arguments"], "--json")
        finally:
            process.terminate()
    facts = json.loads(result.stdout)
    assert (process.returncode, result.returncode, facts["failures"], len(facts["checks"])) == (0, 0, {}, 3)
    assert facts["joints"]["left_elbow"]["temperature"] == 35


def test_the_driver_in_the_docs_is_found_through_its_entry_point_and_conforms(hobby, tmp_path, monkeypatch):
    driver, tests = re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL)
    (tmp_path / "puppet.py").write_text(driver)
    (info := tmp_path / "puppet-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: puppet\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kinemime.drivers]\npuppet = puppet:PuppetDriver\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "puppet" in added_drivers()
    exec(tests, names := {})
    for check in CHECKS:
        names["test_it_conforms"](check)
    CHECKS[0](Subject(open_driver(DriverChoice.parse("puppet", "strings", ["supported = yes"]), hobby), hobby))


@pytest.mark.parametrize(
    ("name", "address", "options", "words"),
    [
        ("dynamixl", None, [], "Choose from: pybullet, mujoco, unitree, dynamixel"),
        (None, "COM3", [], "for a real robot"),
        ("feetech", None, [], "never searched for.*`address=`"),
        ("feetech", "no-such-port", ["release"], "KEY=VALUE"),
        ("feetech", "no-such-port", ["release=perhaps"], "release=perhaps"),
        ("feetech", "no-such-port", [], "no-such-port: this does not open"),
    ],
)
def test_a_bad_choice_names_the_way_out(hobby, name, address, options, words):
    with pytest.raises(InputError, match=words):
        open_driver(DriverChoice.parse(name, address, options), hobby).connect()


def test_a_simulation_never_takes_a_real_robots_driver():
    with pytest.raises(InputError, match="moves a real robot"):
        simulator_name("unitree")


def test_a_driver_option_in_a_message_is_shown_as_its_flag():
    assert with_flags('Say so with `options={"supported": True}`.') == "Say so with --driver-option supported=true."
