"""Robots that speak the real protocols on this machine, for tests and for rehearsing."""
