"""Guides the user through calibrating cameras and performers."""
