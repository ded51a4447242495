"""The HTML toolkit that the reports and the service's page share. Start at `markup.py`.

`packet.py` and `scene_payloads.py` encode data for the scripts in `assets/`.
"""
