import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinemime.common import geometry

rotations = st.integers(0, 10_000).map(lambda seed: Rotation.random(rng=seed))


def wxyz(rotation):
    return tuple(rotation.as_quat(scalar_first=True))


def assert_same_rotation(quaternion_wxyz, rotation):
    assert abs(np.dot(quaternion_wxyz, wxyz(rotation))) > 1 - 1e-12


@given(rotations, rotations)
def test_composing_inverting_and_rotating_agree_with_scipy(a, b):
    assert_same_rotation(geometry.compose(wxyz(a), geometry.inverse(wxyz(b))), a * b.inv())
    np.testing.assert_allclose(geometry.rotate(wxyz(a), (1.0, 2.0, 3.0)), a.apply([1, 2, 3]), atol=1e-12)


@given(rotations)
def test_rotation_vectors_and_frames_agree_with_scipy(rotation):
    np.testing.assert_allclose(geometry.rotation_vector(wxyz(rotation)), rotation.as_rotvec(), atol=1e-9)
    assert_same_rotation(geometry.from_rotation_vector(tuple(rotation.as_rotvec())), rotation)
    _, y, z = rotation.as_matrix().T
    assert_same_rotation(geometry.from_y_and_z(tuple(2 * y), tuple(z + 0.3 * y)), rotation)


@given(rotations)
def test_a_swing_takes_the_y_axis_to_its_direction(rotation):
    direction = tuple(rotation.apply([0, 1, 0]))
    swing = geometry.from_swing(*geometry.swing_angles(direction))
    np.testing.assert_allclose(geometry.rotate(swing, geometry.Y), direction, atol=1e-9)
