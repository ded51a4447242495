"""Bodies, their movement and its features: the words that every other folder shares."""
