"""The two ankle modules, which keep the centre of mass over the feet. All that they sense reaches them late."""

from kinemime.common.geometry import clamp, vector
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import Balance, Gait, Stance, SwaySample
from kinemime.robots.balance.dec import DecModule, dead_band, regulate
from kinemime.robots.balance.planar import planar, planar_dot
from kinemime.robots.balance.sway_predictor import predict_capture_point
from kinemime.robots.dynamics.spatial import GRAVITY

_MAX_CONTACT = 0.08  # rad


@inner
def estimate_capture_point(balance: Balance, sensed: Stance, history: Records[SwaySample]) -> None:
    """Set the capture point: as it was `sensed`, predicted across the delay, and moved by its two offsets."""
    stance = balance.stance
    tick = balance.tick
    size = len(history)
    # Even with no delay added, the modules act on what was sensed one period ago.
    delay = size - 2
    capture_point = sensed.com + sensed.com_velocity * (1 / sensed.omega)
    if tick == 0:
        for index in range(size):
            history[index].capture_point = capture_point
            history[index].cmp = capture_point
    else:
        history[(tick - 1) % size].cmp = stance.cmp
    newest = history[(tick - delay + 1) % size]
    newest.com_velocity = sensed.com_velocity
    newest.capture_point = capture_point

    delayed = history[(tick - delay) % size]
    before = history[(tick - delay - 1) % size]
    # With no external force, the capture point diverges from the CMP by just the distance between them.
    divergence = (delayed.capture_point - before.capture_point) * (1 / (stance.period * stance.omega))
    stance.raw_contact_offset = divergence - before.capture_point + before.cmp
    stance.delayed_com_velocity = delayed.com_velocity
    pitch = balance.ankles[0]
    roll = balance.ankles[1]
    lean = complex(dead_band(pitch.contact, pitch.contact_force), dead_band(roll.contact, roll.contact_force))
    stance.contact_offset = lean * stance.facing * stance.com_height
    predicted = predict_capture_point(balance.predictor, stance, history, tick, delay)
    stance.capture_point = predicted + stance.contact_offset + stance.momentum_offset


@inner
def regulate_ankles(stance: Stance, modules: Records[DecModule], gait: Gait) -> None:
    """Set the desired CMP, which is what the modules' torques amount to."""
    error = stance.capture_point - stance.delayed_com_velocity * (1 / stance.omega) - gait.reference
    height = stance.com_height
    stance.desired_cmp = gait.feedforward_cmp
    for plane in range(2):
        axis = stance.facing * (1j if plane else 1 + 0j)
        torque = regulate(
            modules[plane],
            error=planar_dot(error, axis) / height,
            rate=planar_dot(stance.delayed_com_velocity, axis) / height,
            support_rate=planar_dot(stance.support_tilt_rate, axis),
            translation=-planar_dot(planar(vector(stance.external_acceleration)), axis) / GRAVITY,
            gravity=planar_dot(error - stance.contact_offset, axis) / height,
            contact=clamp(planar_dot(stance.raw_contact_offset, axis) / height, -_MAX_CONTACT, _MAX_CONTACT),
            period=stance.period,
        )
        stance.desired_cmp += axis * (torque * height)
