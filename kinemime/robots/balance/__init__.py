"""Standing and stepping: DEC posture control above a whole-body layer that turns its demands into torques."""
