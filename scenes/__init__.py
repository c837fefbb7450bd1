"""Lecture videos. The storyboards are plain data, and only drawing them needs manim."""
