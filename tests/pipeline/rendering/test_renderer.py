import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime.common.errors import InputError
from kinemime.pipeline.rendering.mesh import Mesh, box, capsule, cylinder, ellipsoid, hull
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Backdrop, Renderer

SIZE = (200, 160)
BLACK = Backdrop(*[(0, 0, 0)] * 4)
FRONT = Camera((4.0, 0.0, 1.0), (0.0, 0.0, 1.0))
RED, GREEN = (255, 0, 0), (0, 255, 0)


def draw(mesh, camera=FRONT, backdrop=BLACK):
    return Renderer(mesh, SIZE, 1.0, backdrop).draw(np.eye(4)[None], camera)


@pytest.mark.parametrize(
    ("mesh", "volume"),
    [
        (box((1, 2, 3)), 6),
        (cylinder(1, 2), 2 * np.pi),
        (ellipsoid((1, 2, 3), sides=32), 8 * np.pi),
        (capsule(1, 2), 10 / 3 * np.pi),
        (box((1, 2, 3)).moved(axes=np.diag((1, -1, 1))), 6),
    ],
)
def test_solids_are_closed_and_face_outwards(mesh, volume):
    assert np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6 == pytest.approx(volume, rel=0.03)
    assert ((mesh.normals * mesh.vertices).sum(axis=1) > 0).all()


@given(st.floats(-3, 3), st.floats(0, 1), st.tuples(*[st.floats(-0.3, 0.3)] * 3))
def test_a_ball_lands_where_a_pinhole_camera_puts_it(azimuth, height, offset):
    camera = Camera((4 * np.cos(azimuth), 4 * np.sin(azimuth), 1 + height), (0.0, 0.0, 1.0))
    centre = np.add(offset, (0, 0, 1))
    picture = draw(ellipsoid(0.2, centre, 48).painted((0, 0, 0), 0), camera, Backdrop(*[(200, 200, 200)] * 4))
    rows, columns = np.nonzero(picture[..., 0] < 100)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(camera.project(centre, SIZE), abs=0.4)
    radius = camera.focal_pixels(SIZE) * 0.2 / np.linalg.norm(centre - camera.position)
    assert len(rows) == pytest.approx(np.pi * radius**2, rel=0.09)


def test_the_performers_left_is_on_the_right_of_the_picture():
    picture = draw(ellipsoid(0.1, (0, 0.5, 1.5)).painted(RED))
    assert picture[:80, 100:].any()
    assert not picture[80:].any() and not picture[:, :100].any()


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_surface_hides_the_farther(order):
    near, far = box((0.1, 0.3, 0.3)).moved((0.5, 0, 1)).painted(RED, 0), ellipsoid(0.4, (0, 0, 1)).painted(GREEN, 0)
    red, green, _ = draw(Mesh.joined([near, far][::order]))[80, 100]
    assert red > 100 and green == 0


def test_a_face_has_no_cracks_and_its_edges_have_shades():
    turn = np.array([[1, 0, 0], [0, np.cos(0.1), -np.sin(0.1)], [0, np.sin(0.1), np.cos(0.1)]])
    red = draw(box((0.01, 1, 1)).moved((0, 0, 1), turn).painted(RED, 0))[..., 0]
    assert np.ptp(red[60:100, 80:120]) <= 1
    assert set(np.rint(4 * (red / red.max())).ravel()) == {0, 1, 2, 3, 4}


def test_a_roof_shades_the_floor_and_what_stands_under_it():
    ball, roof = ellipsoid(0.2, (0, 0, 1)).painted(RED), box((1.5, 1.5, 0.02)).moved((0.4, -0.3, 1.7))
    camera = Camera((4.0, 0.0, 1.5), (0.0, 0.0, 0.6))
    open_air, roofed = (draw(mesh, camera, Backdrop()).astype(int) for mesh in (ball, Mesh.joined([ball, roof])))
    for point in ((0.17, -0.05, 1.08), (-0.1, 0.2, 0)):
        column, row = camera.project(np.array(point), SIZE).astype(int)
        assert roofed[row, column, 0] < open_air[row, column, 0] - 20


@pytest.mark.parametrize("place", [(9, 0, 1), (0, 1e12, 0), (np.nan, 0, 0), (np.inf, 0, 0)])
def test_what_is_out_of_sight_leaves_the_picture_empty(place):
    pose = np.eye(4)
    pose[:3, 3] = place
    assert not Renderer(ellipsoid(0.3), SIZE, 1.0, BLACK).draw(pose[None], FRONT).any()


@given(st.integers(0, 1000), st.floats(-3, 3), st.floats(0, 0.5))
def test_framing_holds_every_point_and_wastes_no_room(seed, azimuth, elevation):
    points = np.random.default_rng(seed).normal(size=(20, 3))
    camera = Camera.framing(points, SIZE, azimuth=azimuth, elevation=elevation, fov_degrees=40, margin=0)
    assert np.abs(camera.project(points, SIZE) / SIZE - 0.5).max() == pytest.approx(0.5)


def test_an_odd_size_is_refused():
    with pytest.raises(InputError, match="even"):
        Renderer(ellipsoid(1), (201, 100), 1.0)


def test_a_hull_tapers_between_its_balls():
    skin = hull(np.array([[0, 0, 0], [0, 0, 2.0]]), np.array([1.0, 0.5]))
    assert skin.vertices.min(axis=0) == pytest.approx((-1, -1, -1), abs=0.02)
    assert skin.vertices.max(axis=0) == pytest.approx((1, 1, 2.5), abs=0.02)
    assert np.abs(skin.vertices[skin.vertices[:, 2] > 1.9, :2]).max() < 0.55
