"""One run of a student's file, against the stand-in, in a process of its own."""

from classroom.harness.lab import SECONDS, YES, Hopeless, Lab, Outcome

__all__ = ["SECONDS", "YES", "Hopeless", "Lab", "Outcome"]
