import signal
import sys

import numpy as np
import pytest

from kinemime import Library
from kinemime.common.interrupts import deferred_interrupts
from kinemime.primitives.online.imitator import Imitator
from tests.movements import performed, waving


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_waits_for_a_place_that_allows_it():
    steps = []
    with deferred_interrupts() as outer, deferred_interrupts() as interrupts:
        outer.on_interrupt = lambda: steps.append("told")
        ctrl_c()
        steps.append("went on")
        with pytest.raises(KeyboardInterrupt), interrupts.allowed():
            steps.append("began more")
    assert steps == ["told", "went on"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_in_a_finalizer_is_neither_lost_nor_printed(monkeypatch):
    class Litter:
        def __del__(self):
            ctrl_c()

    printed = []
    monkeypatch.setattr(sys, "unraisablehook", printed.append)
    with deferred_interrupts() as interrupts, pytest.raises(KeyboardInterrupt), interrupts.allowed():
        Litter()
    assert not printed


def test_other_errors_pass():
    with deferred_interrupts() as interrupts, pytest.raises(ZeroDivisionError), interrupts.allowed():
        divmod(1, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_ctrl_c_inside_compiled_code_is_still_ctrl_c():
    """About one in fifteen of these comes out of numba as a SystemError."""
    poses, library = list(performed(*waving(60))), Library.load("starter")
    Imitator(library).warm_up()
    alarm = signal.signal(signal.SIGALRM, lambda *_: ctrl_c())
    try:
        for seconds in np.random.default_rng(0).uniform(0.001, 0.01, 100):
            imitator = Imitator(library)
            with deferred_interrupts() as interrupts, pytest.raises(KeyboardInterrupt), interrupts.allowed():
                signal.setitimer(signal.ITIMER_REAL, seconds)
                for pose in poses:
                    imitator.push(pose)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, alarm)
