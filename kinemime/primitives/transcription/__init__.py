"""Offline transcription, from a Motion to a Score.

Start with `transcribe.py`. It finds the moves, writes each part in innate cues, and then
puts in a library's where they are shorter.
"""
