"""Parameters that run only with --exhaustive."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


# Each lesson holds all of the lessons before it, so a quick run tries only the last.
LESSONS_OR_THE_LAST = [*map(slow, range(1, 6)), 6]
