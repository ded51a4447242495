"""The cues that run live: revised with each frame, from the past alone."""
