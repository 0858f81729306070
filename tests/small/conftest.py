import pytest

from classroom.lessons import ROOT
from tests.helpers.support import LessonLab


@pytest.fixture
def mine(tmp_path):
    return LessonLab(1, ROOT / "docs/mine.py", tmp_path)  # as lesson 1, it is given no --mode
