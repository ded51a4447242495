"""The way from a camera or a file to a robot or a file."""
