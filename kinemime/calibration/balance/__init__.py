"""Identifies a person's posture control from sway on a tilting platform, after Lippi, Maurer and Mergner (2021).

`frequency_response` reduces a recording to gains and phases. `sway_network` gives a first estimate of the parameters,
and `sway_fit` refines it on the model in `pendulum`. `sway_training` trains the network on `synthetic_subjects`.
"""
