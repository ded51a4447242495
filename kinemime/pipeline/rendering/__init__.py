"""A software renderer for videos of a performer and a robot. It needs no GPU and no physics engine.

Start at `side_by_side.py`, which writes the video of a take, or at `performer.py`, which renders a person for a tracker
to track. `animated_mesh.py` poses the meshes, and `renderer.py` draws them with the kernels of `raster.py` and
`shading.py`.
"""
