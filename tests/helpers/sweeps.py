"""Parameters that run only with --exhaustive."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


# A quick run tries only the last lesson, which has the features of all the others.
LESSONS_OR_THE_LAST = [*map(slow, range(1, 6)), 6]
