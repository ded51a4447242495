from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.records import Record, Records


class Joint(Record):
    is_free: bool
    position: float
    axes: Annotated[Array, 2, 3]


class Chain(Record):
    joint_count: int
    root: Joint
    parents: Annotated[NDArray[np.int64], 4]
    joints: Annotated[Records[Joint], 4]


def test_annotations_give_the_layout_that_a_kernel_reads_and_writes():
    joint = np.dtype([("is_free", bool), ("position", float), ("axes", float, (2, 3))], align=True)
    fields = [("joint_count", np.int64), ("root", joint), ("parents", np.int64, 4), ("joints", joint, 4)]
    assert Chain.dtype == np.dtype(fields, align=True)

    @numba.njit
    def bend(chains):
        chains[0].joints[chains[0].joint_count].position = 0.5

    chains = Chain.zeros()
    chains[0]["joint_count"] = 2
    bend(chains)
    assert chains[0]["joints"]["position"].tolist() == [0, 0, 0.5, 0]
