import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from kinemime import InputError, Person, Robot, calibrate_balance
from kinemime.calibration.balance.frequency_response import published_response
from kinemime.calibration.balance.pendulum import NAMES, PERIOD, PRIOR_STD, TRUNK_IN_LEAN, simulate_sway, toppling_rate
from kinemime.calibration.balance.sway_fit import SwayModel
from kinemime.calibration.balance.sway_network import SHIPPED_NETWORK, predict_parameters
from kinemime.calibration.balance.synthetic_subjects import SyntheticSubject
from kinemime.common.onnx_runtime import open_session
from kinemime.pipeline.calibrate.sway import TEST_SECONDS, TEST_TILTS, fit_sway
from kinemime.pipeline.formats.readers import sway_table
from kinemime.pipeline.macarena import MACARENA
from kinemime.robots.balance.prts import Prts, ternary_rates
from kinemime.robots.simulation.balance_trials import Trials
from kinemime.robots.simulation.human_sway import sway_response
from tests.places import REPOSITORY

ANKLE = np.array([1.2, 0.45, 0.3, 0.7, 0.003, 0.15, 0.153])
SUBJECT = SyntheticSubject(ANKLE, 1.75, np.radians(0.03))
HERTZ = np.array([0.05, 0.15, 0.25, 0.35, 0.55, 0.75, 0.95, 1.35, 1.75])


def transfer(ankle, speed, hertz, height=1.75):
    """The loop's transfer function, worked out on paper."""
    stiffness, damping, gravity, gain, threshold, forgetting, delay = ankle
    s, followed = 2j * np.pi * hertz, 1 - gain * max(1 - threshold / speed, 0)
    late = np.exp(-s * delay)
    driven = followed * (stiffness * s / (s + forgetting) + damping * s) * late
    return driven / ((s / toppling_rate(height)) ** 2 - 1 + (stiffness + gravity + damping * s) * late)


def write(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.7g", ",", header=header, comments="")
    return path


def write_recording(path, recording, header="time,tilt_deg,sway_deg", every=1):
    tilt, sway = np.degrees(recording[:2, ::every])
    return write(path, header, np.arange(len(tilt)) * PERIOD * every, tilt, sway)


def write_response(path):
    sizes, hertz = np.repeat([1.0, 4.0], len(HERTZ)), np.tile(HERTZ, 2)
    sway = np.concatenate([transfer(ANKLE, Prts(size).speed, HERTZ) for size in (1, 4)])
    header = "tilt_amplitude_deg,frequency_hz,gain,phase_deg"
    return write(path, header, sizes, hertz, np.abs(sway), np.angle(sway, deg=True))


def off(result):
    return np.abs(result.fit.parameters - ANKLE) / PRIOR_STD


@pytest.fixture(scope="module")
def recording():
    random = np.random.default_rng(0)
    return np.hstack([SUBJECT.record(Prts(size), 120, random) for size in (1, 4)])


@pytest.mark.parametrize("stages", [4, 5])
def test_the_tilt_is_a_maximal_sequence(stages):
    spectrum = np.abs(np.fft.rfft(ternary_rates(stages)))
    assert spectrum[::2].max() < 1e-9 and np.ptp(spectrum[1::2]) < 1e-9
    assert np.ptp(Prts(2, stages).angle(np.arange(0, 61, 0.05))) == pytest.approx(np.radians(2))


@pytest.mark.parametrize("prts", [Prts(0.4), Prts(2), Prts(4, 5)])
def test_the_pendulum_follows_its_transfer_function(prts):
    (measured,) = replace(SUBJECT, noise=0.0).responses([prts], 180, np.random.default_rng(0))
    assert measured.speed == pytest.approx(prts.speed, rel=0.05)
    expected = transfer(ANKLE, prts.speed, measured.frequency)
    assert (np.abs(measured.sway - expected) < 0.03 * np.abs(expected) + 3 * measured.error)[1:].all()
    (modelled,) = SwayModel([published_response(prts.speed, HERTZ, 0j * HERTZ, 0j * HERTZ)], 1.75).sway(ANKLE)
    assert modelled == pytest.approx(transfer(ANKLE, prts.speed, HERTZ), rel=0.025)


def test_a_weak_ankle_falls():
    assert simulate_sway(ANKLE * (0.3, 1, 1, 1, 1, 1, 1), 1.75, Prts().rate(np.arange(2000) * PERIOD))[0, -1] == 0.5


@pytest.mark.parametrize("has_hip", [False, True])
def test_people_never_seen_are_identified_with_honest_intervals(has_hip):
    random, session = np.random.default_rng(2**41), open_session(SHIPPED_NETWORK, 1)
    subjects = [SyntheticSubject.draw(random, has_hip=has_hip) for _ in range(30)]
    cases = [(each.responses(TEST_TILTS, TEST_SECONDS, random), each.height) for each in subjects]
    truth, guesses = np.array([each.ankle for each in subjects]), [predict_parameters(session, *case) for case in cases]
    fits = [fit_sway(first, SwayModel(*case)) for first, case in zip(guesses, cases, strict=True)]
    for found in (np.array(guesses), np.array([fit.parameters for fit in fits])):
        # Stiffness and the gravity estimator show mostly as their sum.
        pairs = [(each[:, 0] + each[:, 2], *each[:, [1, 3, 4, 5, 6]].T) for each in (found, truth)]
        assert all(np.mean((ours - true) ** 2) < 0.1 * true.var() for ours, true in zip(*pairs, strict=True))
    low, high = np.array([fit.intervals for fit in fits]).transpose(2, 0, 1)
    assert 0.85 < ((low <= truth) & (truth <= high)).mean() < 1


def test_a_bending_trunk_is_accounted_for(tmp_path):
    subject = replace(SUBJECT, noise=0.0, hip=np.array([1.2, 0.25, 0.6, 0.6, 0.002, 0.1, 0.04]))
    tilt, lean, bend = np.hstack([subject.record(Prts(size), 120, np.random.default_rng(0)) for size in (1, 4)])
    legs, header = lean - TRUNK_IN_LEAN * bend, "time,tilt,lower_body,upper_body"
    both = write(tmp_path / "both.csv", header, np.arange(len(tilt)) * PERIOD, tilt, legs, legs + bend)
    centre = write_recording(tmp_path / "centre.csv", np.array([tilt, lean]))
    assert off(calibrate_balance(both)).max() < min(0.15, off(calibrate_balance(centre)).max())


@pytest.mark.parametrize(
    ("header", "every"), [("time,tilt_deg,sway_deg", 1), ("Time (s),Platform (°),COM (°)", 4), ("t,tilt,sway", 2)]
)
def test_a_recording_is_cut_where_the_tilt_grows(tmp_path, recording, header, every):
    result = calibrate_balance(write_recording(tmp_path / "a.csv", recording, header, every))
    assert [each.speed for each in result.responses] == pytest.approx([Prts(1).speed, Prts(4).speed], rel=0.05)
    assert off(result).max() < 0.6 and result.fit.explained > 0.98


def test_a_table_of_gains_gives_its_parameters(tmp_path):
    assert off(calibrate_balance(write_response(tmp_path / "a.csv"))).max() < 0.2


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same(tmp_path):
    plain = write_response(tmp_path / "a.csv")
    saved = "Subject 4\n\n" + plain.read_text().upper().replace(",", ";").replace(".", ",") + ";;;\n"
    (tmp_path / "b.csv").write_text(saved, "utf-8-sig", newline="\r\n")
    assert calibrate_balance(tmp_path / "b.csv").person == calibrate_balance(plain).person


def test_one_size_leaves_the_threshold_open(tmp_path, recording):
    result = calibrate_balance(write_recording(tmp_path / "a.csv", recording[:, 12000:]))
    assert "rotation_threshold" in result.person.undetermined and "delay" not in result.person.undetermined
    assert "second" in result.notes[-1]


def sine(recording):
    rates = 0.01 * np.cos(np.arange(recording.shape[1]) * PERIOD * 1.3)
    return np.array([np.cumsum(rates) * PERIOD, simulate_sway(ANKLE, 1.75, rates)[0]])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda each: each[:, :3900], "span 39 s"),
        (lambda each: each * [[0], [1], [1]], "never tilts"),
        (lambda each: each * [[1], [-1], [1]], "positive the same way"),
        (lambda each: each * [[1], [57.3], [1]], "same unit"),
        (lambda each: each[[1, 0]], "right columns|never tilts"),
        (lambda each: np.array([each[0], np.random.default_rng(0).normal(0, 0.01, each.shape[1])]), "frequencies"),
        (sine, "frequencies"),
    ],
)
def test_data_that_cannot_tell_are_refused(tmp_path, recording, spoil, cause):
    with pytest.raises(InputError, match=rf"a\.csv: .*({cause})"):
        calibrate_balance(write_recording(tmp_path / "a.csv", spoil(recording)))


def test_the_limits_just_under_and_over(tmp_path, recording, monkeypatch):
    assert calibrate_balance(write_recording(tmp_path / "a.csv", recording[:, -4010:])).fit.explained > 0.9
    assert calibrate_balance(write_recording(tmp_path / "a.csv", recording, every=12)).fit.explained > 0.9
    with pytest.raises(InputError, match=r"7\.7 rows a second"):
        calibrate_balance(write_recording(tmp_path / "a.csv", recording, every=13))
    monkeypatch.setattr(sway_table, "MAX_SWAY_DURATION", 239)
    with pytest.raises(InputError, match="span 240 s"):
        calibrate_balance(write_recording(tmp_path / "a.csv", recording))
    table = write_response(tmp_path / "b.csv")
    table.write_text(table.read_text() + "\n" * (sway_table.MAX_RESPONSE_ROWS - 18))
    calibrate_balance(table)
    table.write_text(table.read_text() + "\n")
    with pytest.raises(InputError, match="over 10000 rows"):
        calibrate_balance(table)


def test_real_people_notice_a_slower_tilt_with_their_eyes_open(data):
    closed, seeing = (calibrate_balance(data / "posture/tilt_segments.csv", eyes=eyes) for eyes in ("closed", "open"))
    assert min(closed.fit.explained, seeing.fit.explained) > 0.97 and 0.1 < closed.person.delay < 0.22
    assert seeing.person.rotation_threshold < 0.5 * closed.person.rotation_threshold
    assert calibrate_balance(data / "posture/tilt_com_eyes_closed.csv").fit.explained > 0.9


def test_a_robot_sways_like_the_person():
    height = 1.5  # not the robot's
    person = Person(toppling_rate=toppling_rate(height), **dict(zip(NAMES, ANKLE, strict=True)))
    robot = sway_response(Trials(Robot.load("adonis-biped")), 1.0, HERTZ[:6], person)
    assert robot == pytest.approx(transfer(ANKLE, Prts().speed, HERTZ[:6], height), rel=0.25)


def test_the_manual_s_commands(kinemime, tmp_path):
    section = (REPOSITORY / "docs/calibration.md").read_text("utf-8").split("## Balance")[1]
    lines = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].splitlines()
    stimulus, calibrate, play = (shlex.split(line, comments=True)[1:] for line in lines)
    kinemime(*stimulus, cwd=tmp_path, check=True)
    time, tilt = np.loadtxt(tmp_path / "tilt.csv", delimiter=",", skiprows=1).T
    sway = simulate_sway(ANKLE, 1.68, np.radians(np.diff(tilt, append=0)) / PERIOD)[0]
    tilt += np.diff(tilt, append=0) / 2  # the pendulum takes each rate to be centred on its sample
    write(tmp_path / "recording.csv", "time,tilt_deg,sway_deg", time, tilt, np.degrees(sway))
    facts = json.loads(kinemime(*calibrate, "--json", cwd=tmp_path, check=True).stdout)
    assert [facts[name] for name in NAMES] == pytest.approx(ANKLE, rel=0.15) and not facts["undetermined"]
    assert Person.load(tmp_path / facts["output"]).delay == facts["delay"]
    assert (tmp_path / facts["page"]).read_text("utf-8").count("<polyline") == 6

    (tmp_path / "stand.score.json").write_text(
        json.dumps(json.loads(MACARENA.read_text()) | {"cues": [], "duration": 6})
    )
    kinemime(*play, cwd=tmp_path, check=True)
    hips = np.loadtxt(tmp_path / "swaying.joints.csv", delimiter=",", skiprows=1)[:, 1]
    assert np.ptp(hips) > 0.035  # further than the floor tilts them, where the robot's own balance holds still
    refused = kinemime(*play, "--robot", "adonis", cwd=tmp_path)
    assert refused.returncode == 2 and "free legs" in refused.stderr


def test_training_makes_a_network_that_the_command_takes(kinemime, tmp_path):
    trained = kinemime("models", "train", "-o", "new.onnx", "--people", 100, "--epochs", 2, cwd=tmp_path)
    if "training" in trained.stderr and trained.returncode == 2:
        pytest.skip("needs the training extra")
    result = calibrate_balance(write_response(tmp_path / "a.csv"), network=tmp_path / "new.onnx")
    assert off(result).max() < 0.2 < np.abs((result.initial_parameters - ANKLE) / PRIOR_STD).max()
