"""Runs a lesson in a scratch copy of a project: scripted, played, live, or for a score."""
