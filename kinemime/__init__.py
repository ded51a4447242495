"""Show a movement to a camera or hand over a mocap file, and a humanoid does it, names it and keeps it."""

import lazy_loader

# The names in __init__.pyi are imported when first used, so that `kinemime --help` loads none of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
