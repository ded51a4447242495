"""Poses that another program makes: a suit's `vmc` or `natnet`, `json_lines`, or an iterator in Python.

Start with `pose_stream`, the live source, which reads one of those feeds in a thread and keeps time. `choice` picks the
feed. The two protocols share `datagrams`, and `streamed_skeleton`, which finds the body's joints on their bones.
"""
