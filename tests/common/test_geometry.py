import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinemime.common import batch_geometry, geometry
from kinemime.common.cholesky import cholesky_factorize, cholesky_solve, solve_banded
from kinemime.common.jit import kernel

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


@given(rotations)
def test_batched_conversions_agree_with_scipy(rotation):
    unnormalized = np.array([[wxyz(rotation)] * 3] * 2) * -2.5
    matrices = batch_geometry.matrix_from_wxyz(unnormalized)
    np.testing.assert_allclose(matrices, np.broadcast_to(rotation.as_matrix(), (2, 3, 3, 3)), atol=1e-12)
    assert_same_rotation(batch_geometry.wxyz_from_matrix(matrices)[1, 2], rotation)


def test_a_zero_vector_normalizes_to_nan_or_to_zero_as_named():
    vectors = np.array([(0.0, 0, 0), (0, 3, 4)])
    np.testing.assert_allclose(batch_geometry.unit_rows(vectors), [[np.nan] * 3, (0, 0.6, 0.8)])
    np.testing.assert_allclose(batch_geometry.unit_rows_or_zero(vectors), [(0, 0, 0), (0, 0.6, 0.8)])


@kernel
def both_clamps(value):
    return geometry.clamp(value, -1.0, 1.0), geometry.clamp_nan_to_low(value, -1.0, 1.0)


def test_the_compiled_clamps_differ_only_on_nan():
    clamped = [both_clamps(value) for value in (-3.0, 0.5, np.inf, np.nan)]
    np.testing.assert_array_equal(clamped, [(-1, -1), (0.5, 0.5), (1, 1), (np.nan, -1)])


def test_dense_and_banded_cholesky_agree_with_numpy():
    matrix = 4 * np.eye(6) + np.eye(6, k=1) + np.eye(6, k=-1)
    right = np.arange(6.0)
    expected = np.linalg.solve(matrix, right)
    banded = right[:, None].copy()
    solve_banded(np.tile([4.0, 1.0], (6, 1)), banded, 6)
    cholesky_factorize(matrix, 6)
    cholesky_solve(matrix, 6, right)
    np.testing.assert_allclose([right, banded[:, 0]], [expected, expected])
