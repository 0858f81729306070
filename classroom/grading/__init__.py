"""Exercises, their checks, and the grades of a class."""
