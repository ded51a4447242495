"""Show a movement to a camera or hand over a mocap file, and a humanoid does it, names it and keeps it."""
