"""The rendered person: a face, hair, clothes and hands on the bones of `person_skeleton.py`."""

from dataclasses import dataclass, field, replace

import numpy as np

from kinemime.common.errors import UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.body import FINGERS, SIDES
from kinemime.pipeline.rendering.mesh import Colour, Mesh, ellipsoid, loft, tube
from kinemime.pipeline.rendering.person_skeleton import BONES, SPINE
from kinemime.pipeline.rendering.renderer import Backdrop

_ROOM = Backdrop((222, 208, 188), (192, 174, 150), (245, 240, 231), (233, 227, 217))


@dataclass(frozen=True)
class Look:
    """The person's colours and clothes, and the room behind them."""

    skin: Colour
    hair: Colour
    shirt: Colour
    trousers: Colour
    shoes: Colour = (245, 245, 242)
    long_sleeves: bool = False
    long_hair: bool = False
    backdrop: Backdrop = field(default=_ROOM)


LOOKS = {
    "coral": Look((226, 170, 134), (62, 40, 28), (232, 84, 70), (48, 68, 108)),
    "teal": Look((150, 100, 70), (26, 22, 22), (30, 158, 150), (58, 58, 66), long_hair=True),
    "navy": Look((242, 198, 170), (176, 128, 66), (44, 66, 122), (150, 132, 104), (72, 48, 34), long_sleeves=True),
    "gold": Look((112, 74, 54), (20, 18, 18), (244, 190, 60), (40, 84, 70), backdrop=Backdrop()),
}

# Rings of (z, x radius, y radius, x of the centre): the trunk from the hips' middle, the head from the ears'.
_SEAT = [(-0.1, 0.03, 0.05, 0), (-0.07, 0.08, 0.135, -0.02), (0.0, 0.098, 0.168, -0.016), (0.1, 0.096, 0.148, 0)]
_SHIRT = [
    *[(0.045, 0.113, 0.172, -0.004), (0.12, 0.106, 0.158, 0), (0.21, 0.102, 0.148, 0.002), (0.31, 0.112, 0.158, 0.006)],
    *[(0.4, 0.116, 0.17, 0.008), (0.47, 0.102, 0.186, 0), (0.54, 0.078, 0.165, -0.008), (0.592, 0.05, 0.058, -0.016)],
]
_SKULL = [
    *[(-0.108, 0.012, 0.012, 0.056), (-0.098, 0.036, 0.033, 0.046), (-0.07, 0.066, 0.057, 0.026)],
    *[(-0.03, 0.087, 0.07, 0.01), (0.015, 0.096, 0.076, 0.001), (0.06, 0.094, 0.075, 0), (0.1, 0.07, 0.057, -0.003)],
    (0.122, 0.015, 0.012, -0.005),
]


def look_named(look: Look | str) -> Look:
    if isinstance(look, str) and look not in LOOKS:
        raise UnknownNameError("look", look, LOOKS)
    return LOOKS[look] if isinstance(look, str) else look


def person_mesh(look: Look) -> Mesh:
    pieces = [_trunk(look), _on("head", *_head(look))]
    pieces.append(_on("neck", tube([(0.0, 0.054), (0.07, 0.048), (0.17, 0.05)]).painted(look.skin)))
    for side in SIDES:
        pieces += [_on(f"{side}_{bone}", *meshes) for bone, meshes in _limbs(look).items()]
    return Mesh.joined(pieces)


def _on(bone: str, *meshes: Mesh) -> Mesh:
    return Mesh.joined(meshes).on(BONES.index(bone))


def _rounded(rings: list) -> Array:
    """A smooth profile, by Chaikin's corner cutting."""
    points = np.array(rings, np.float64)
    for _ in range(2):
        cuts = np.stack([0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1)
        points = np.concatenate([points[:1], cuts.reshape(-1, points.shape[1])[1:-1], points[-1:]])
    return points


def _trunk(look: Look) -> Mesh:
    shirt = loft([_SHIRT[0], *_rounded(_SHIRT)], 32).painted(look.shirt, 0.03)
    trunk = Mesh.joined([loft(_rounded(_SEAT), 28).painted(look.trousers, 0.03), shirt])
    return trunk.on(np.rint(np.interp(trunk.vertices[:, 2], (0.09, 0.36), (0, SPINE - 1))))


def _limbs(look: Look) -> dict[str, list[Mesh]]:
    def limb(colour: Colour, *stations: tuple[float, float], sides: int = 16) -> Mesh:
        return tube(stations, sides).painted(colour, 0.1 if colour == look.skin else 0.03)

    def cloth(colour: Colour, *stations: tuple[float, float]) -> Mesh:
        """Round at its start and cut square at its end."""
        mesh = limb(colour, *stations, stations[-1], sides=20)
        return replace(mesh, vertices=np.minimum(mesh.vertices, np.array([1, 1, stations[-1][0]], np.float32)))

    upper_arm = [limb(look.skin, (0.03, 0.042), (0.15, 0.045), (0.25, 0.038), (0.3, 0.036))]
    forearm = [limb(look.skin, (0, 0.036), (0.07, 0.04), (0.2, 0.027), (0.255, 0.023))]
    if look.long_sleeves:
        upper_arm = [limb(look.shirt, (0, 0.052), (0.12, 0.051), (0.3, 0.042))]
        forearm.append(cloth(look.shirt, (0, 0.042), (0.07, 0.045), (0.235, 0.032)))
    else:
        upper_arm.append(cloth(look.shirt, (0.008, 0.049), (0.06, 0.054), (0.15, 0.052)))
    palm = [(-0.005, 0.02, 0.016, 0), (0.03, 0.04, 0.019, 0.002), (0.085, 0.044, 0.014, 0), (0.1, 0.034, 0.008, 0)]
    shoe = [
        (-0.066, 0.125, 0.048, 0.06),
        (-0.04, 0.124, 0.049, 0.06),
        (-0.015, 0.075, 0.042, 0.016),
        (0.02, 0.04, 0.036, 0),
    ]
    sole = [(z, 0.128, 0.051, 0.06) for z in (-0.075, -0.075, -0.06, -0.06)]
    return {
        "collar": [limb(look.shirt, (0.0, 0.05), (0.178, 0.049))],
        "upper_arm": upper_arm,
        "forearm": forearm,
        "hand": [loft(_rounded(palm), 16).painted(look.skin)],
        "thigh": [limb(look.trousers, (0, 0.08), (0.1, 0.084), (0.3, 0.068), (0.43, 0.058), sides=20)],
        "shin": [cloth(look.trousers, (0, 0.058), (0.12, 0.06), (0.3, 0.047), (0.4, 0.045))],
        "foot": [loft(_rounded(shoe)).painted(look.shoes, 0.2), loft(sole).painted((70, 66, 64))],
        **{
            f"{finger}_{bone}": [limb(look.skin, (0, radius), (0.03 - 0.005 * (bone == 2), radius - 0.0008), sides=8)]
            for finger in FINGERS
            for bone, radius in enumerate((0.015, 0.0115, 0.01) if finger == "thumb" else (0.01, 0.0092, 0.0084))
        },
    }


def _on_face(y: float, z: float, out: float = 0.0) -> Array:
    """The point of the face at y and z, or `out` metres before it."""
    heights, *columns = _rounded(_SKULL).T
    x_radius, y_radius, centre = (np.interp(z, heights, column) for column in columns)
    return np.array([centre + x_radius * np.sqrt(1 - (y / y_radius) ** 2) + out, y, z])


def _stroke(colour: Colour, stations: list[tuple[float, float, float]]) -> Mesh:
    """A line drawn on the face through (y, z, radius) places, with y rising."""
    y, z, radius = _rounded(stations).T
    line = loft(np.column_stack([y, radius * 0.6, radius, np.zeros_like(y)]), 8).moved(
        axes=[[1, 0, 0], [0, 0, 1], [0, -1, 0]]
    )
    on_skin = np.array([_on_face(across, np.interp(across, y, z)) * (1, 0, 1) for across in line.vertices[:, 1]])
    return Mesh.smooth(line.vertices + on_skin, line.triangles).painted(colour)


def _head(look: Look) -> list[Mesh]:
    lips = (int(look.skin[0] * 0.86), int(look.skin[1] * 0.58), int(look.skin[2] * 0.68))
    nose = [
        (-0.026, 0.005, 0.007, 0.097),
        (-0.018, 0.019, 0.019, 0.096),
        (0.0, 0.014, 0.01, 0.095),
        (0.03, 0.005, 0.006, 0.091),
    ]
    slant = np.array([[1, -0.38, 0], [0.38, 1, 0], [0, 0, 1]])
    tilt = np.array([[0.9, 0, -0.44], [0, 1, 0], [0.44, 0, 0.9]])
    half = [
        ellipsoid((0.014, 0.008, 0.027), (-0.002, 0.076, 0.0), 12).painted(look.skin),
        ellipsoid((0.005, 0.0155, 0.0085), sides=12)
        .moved(_on_face(0.031, 0.018, -0.001), slant)
        .painted((250, 250, 250)),
        ellipsoid((0.003, 0.0072, 0.0075), _on_face(0.031, 0.018, 0.003), 12).painted((48, 32, 24), 0.6),
        _stroke((40, 28, 24), [(0.015, 0.019, 0.001), (0.03, 0.03, 0.003), (0.048, 0.019, 0.0012)]),
        _stroke(look.hair, [(0.013, 0.039, 0.003), (0.036, 0.046, 0.0045), (0.054, 0.037, 0.0015)]),
    ]
    hair = [ellipsoid((0.104, 0.085, 0.088), sides=32).moved((-0.012, 0, 0.052), tilt)]
    hair.append(ellipsoid((0.07, 0.072, 0.085), (-0.036, 0, 0.015)))
    if look.long_hair:
        hair.append(ellipsoid((0.062, 0.094, 0.14), (-0.052, 0, -0.03)))
    return [
        loft(_rounded(_SKULL), 32).painted(look.skin),
        loft(_rounded(nose), 12).painted(look.skin),
        _stroke(lips, [(-0.027, -0.045, 0.0015), (0, -0.058, 0.011), (0.027, -0.045, 0.0015)]),
        _stroke((250, 246, 240), [(-0.02, -0.0475, 0.001), (0, -0.053, 0.004), (0.02, -0.0475, 0.001)]).moved(
            (0.0035, 0, 0)
        ),
        Mesh.joined(hair).painted(look.hair, 0.12),
        *half,
        Mesh.joined(half).moved(axes=np.diag((1, -1, 1))),
    ]
