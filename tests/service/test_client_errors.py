import re
from pathlib import Path

from kinemime import InputError
from kinemime.common.worker_pool import WorkerTimeoutError
from kinemime.service.client_errors import describe_error

DATA = Path("/data")


def test_a_client_is_told_of_settings_in_words_and_of_files_by_their_names():
    stored = DATA / "things" / ("0" * 32) / "take.c3d"
    error = InputError(f'{stored}: Give `input_fps=`, or `up="y"`. `simulate=True` needs `retime=False`.')
    status, code, message = describe_error(error, DATA)
    assert (status, code) == (400, "bad_input") and not re.search("[`=]|--", message)
    assert message.startswith('take.c3d: Give the "input_fps" setting, or the "up" setting ("y"). The "simulate"')


def test_work_that_takes_too_long_is_too_large():
    assert describe_error(WorkerTimeoutError("This took over 300 s."), DATA).status == 413
