"""Self-penetration as PyBullet measures it on a URDF's own collision shapes."""

from itertools import combinations

import numpy as np


def penetration_in_pybullet(robot, joint_pos):
    """Metres, for each of (frames, joints). Left out: parent and child, and links that overlap at zero or at rest."""
    import pybullet

    client = pybullet.connect(pybullet.DIRECT)
    try:
        body = pybullet.loadURDF(str(robot.urdf), useFixedBase=True, physicsClientId=client)
        infos = [pybullet.getJointInfo(body, joint, client) for joint in range(pybullet.getNumJoints(body, client))]
        joints = [[info[1].decode() for info in infos].index(name) for name in robot.joint_names]
        solid = [link for link in range(-1, len(infos)) if pybullet.getCollisionShapeData(body, link, client)]

        def depths(angles, pairs):
            for joint, angle in zip(joints, angles, strict=True):
                pybullet.resetJointState(body, joint, angle, physicsClientId=client)
            boxes = {link: pybullet.getAABB(body, link, client) for link in solid}
            return {
                (a, b): max(
                    [
                        0.0,
                        *(
                            -point[8]
                            for point in pybullet.getClosestPoints(body, body, 0, a, b, physicsClientId=client)
                        ),
                    ]
                )
                for a, b in pairs
                if all(boxes[a][0][k] <= boxes[b][1][k] and boxes[b][0][k] <= boxes[a][1][k] for k in range(3))
            }

        pairs = [(a, b) for a, b in combinations(solid, 2) if infos[b][16] != a]
        zero, rest = depths(np.clip(0, robot.lower, robot.upper), pairs), depths(robot.rest, pairs)
        pairs = [pair for pair in pairs if not (zero.get(pair) or rest.get(pair))]
        return np.array([max(depths(angles, pairs).values(), default=0.0) for angles in joint_pos])
    finally:
        pybullet.disconnect(client)
