"""Usage: rooted_urdfs.py URDF FOLDER. Writes the robot as it is, and hung from `world` by each kind of joint."""

import sys
from pathlib import Path
from xml.etree import ElementTree

text = Path(sys.argv[1]).read_text()
folder = Path(sys.argv[2])
base = ElementTree.fromstring(text).find("link").get("name")
links = f'<parent link="world"/><child link="{base}"/>'
(folder / "plain.urdf").write_text(text)
for kind in ("fixed", "floating"):
    joint = f'<joint name="root" type="{kind}"><origin xyz="0 0 1"/>{links}</joint>'
    (folder / f"{kind}.urdf").write_text(text.replace("</robot>", f'<link name="world"/>{joint}</robot>'))
