"""A user's tracking policy follows a planned motion, or live Targets, under physics. It never drives a real robot.

Start reading at `rollout.track`. A `policy` is an ONNX network and its `layout`, which `layout_sources` finds in the
network's metadata, in a file beside it, or in `layouts/`. The `observer` builds the network's input from the `terms`
that the layout names, out of the `reference` motion and the state of the `world`. The `controller` takes one such
step, which `live_simulation` does in real time on a `live_reference`.
"""
