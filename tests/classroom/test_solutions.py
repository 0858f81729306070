"""An instructor's solution is applied however an editor or `diff` has written it."""

import pytest

from classroom import Refusal
from classroom.exercise import Exercise

LESSON = "first = 1\n\ndef f():\n    return first\n\ndef g():\n    return first + 1\n"
SOLVED = LESSON.replace("= 1", "= 2").replace("first + 1", "first + 3")
TEXT = """# 2c: numbers
Change them.

## Hints
Look.

## Solution

```diff
-first = 1
+first = 2

 def f():
@@
 def g():
-    return first + 1
+    return first + 3
```
"""
FORMS = {
    "plain": TEXT,
    "trailing spaces": TEXT.replace("\n", "  \n"),
    "trailing tabs": TEXT.replace("\n", "\t\n"),
    "from Windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "blank lines": TEXT.replace("@@", "\n@@\n").replace("3\n", "3\n\n\n"),
    "a named hunk": TEXT.replace("@@", "@@ in g").replace("diff\n", "diff\n@@ at the top\n"),
    "from diff -u": TEXT.replace("diff\n", "diff\n--- a.py\n+++ b.py\n@@ -1,3 +1,3 @@\n"),
    "another fence": TEXT.replace("```diff", "~~~~ patch").replace("```", "~~~~"),
    "a colon": TEXT.replace("## Solution", "##  solution:"),
}


def load(text, folder):
    (folder / "2c.md").write_bytes(text.encode())
    return Exercise.load("2c", folder)


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_file(text, tmp_path):
    exercise = load(text, tmp_path)
    assert exercise.solved(LESSON) == SOLVED and exercise.hints == "Look."


def test_a_whole_line_is_not_confused_with_a_longer_one(tmp_path):
    exercise = load("# 2c\n## Solution\n```diff\n-    return first\n+    return 0\n```", tmp_path)
    assert exercise.solved(LESSON) == LESSON.replace("return first\n", "return 0\n")


def test_a_solution_that_is_no_diff_says_what_is_needed(tmp_path):
    with pytest.raises(Refusal, match="```diff block"):
        load(TEXT.replace("```diff", "```python"), tmp_path).solution()
