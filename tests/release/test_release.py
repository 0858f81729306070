"""What users stored with a release still works. tests/trace opens the stored traces.

Each folder here was made with the release that it is named for, and never changes. answers.tar.xz
has what `start ID --solution` wrote, in each of its forms, and what the pages had a student type.
"""

import tarfile
from pathlib import Path

import pytest

from classroom import Refusal
from classroom.grading.exercise import Exercise
from tests.commands import LAST_LINES, slow_unless, verdict_on, with_code
from tests.lessons.support import add_code

FOLDER = Path(__file__).parent
COUNT_WORDS = '''@beta_tool
def count_words(path: str) -> str:
    """Count the words in a file."""
    return str(len(resolve(path).read_text().split()))
TOOLS["count_words"] = count_words
'''
RELEASED_HOOK = """def add_project_rules(agent: Agent, prompt: str) -> str | None:
    file = resolve("AGENTS.md")
    if not file.is_file():
        return None
    rules = file.read_text(encoding="utf-8")
    return f"The project's rules, from AGENTS.md:\\n{rules}"
register_hook("UserPromptSubmit", add_project_rules)
"""


def answers_of(release):
    with tarfile.open(FOLDER / release / "answers.tar.xz") as archive:
        return {each.name[:-3]: archive.extractfile(each).read().decode() for each in archive}


ANSWERS = {release: answers_of(release) for release in ("6b73d51", "d17f88e", "304f5b5")}


@pytest.mark.parametrize(
    "release, name",
    [slow_unless(name == "1a", release, name) for release in ANSWERS for name in ANSWERS[release]],
)
def test_a_right_answer_still_passes(release, name, tmp_path):
    verdict = verdict_on(name.partition("-")[0], ANSWERS[release][name], tmp_path)
    assert (verdict.result, verdict.problem) == ("pass", "")


@pytest.mark.parametrize(
    "id, release", [("2c", "898e670"), pytest.param("5c", "7464c35", marks=pytest.mark.exhaustive)]
)
def test_an_instructors_exercise_still_starts_and_grades(id, release, tmp_path):
    own = FOLDER / release / "exercises"
    exercise = Exercise.load(id, own)
    assert "count" in exercise.task and exercise.hints.startswith("1. ")
    assert verdict_on(id, exercise.starter(), tmp_path, own).result == "fail"
    assert verdict_on(id, answers_of(release)[id], tmp_path, own).result == "pass"


def test_an_instructors_check_passes_an_answer_on_todays_file(tmp_path):
    own = FOLDER / "898e670/exercises"
    answer = with_code(Exercise.load("2c", own).starter(), COUNT_WORDS)
    assert verdict_on("2c", answer, tmp_path, own).result == "pass"


def test_an_instructors_old_solution_says_why_it_must_be_made_again(tmp_path):
    own = FOLDER / "898e670/exercises"
    verdict = verdict_on("2c", Exercise.load("2c", own).solution(), tmp_path, own)
    assert verdict.message.startswith("NameError at line") and "'tool'" in verdict.message
    with pytest.raises(Refusal, match="does not fit"):
        Exercise.load("5c", FOLDER / "7464c35/exercises").solution()


@pytest.mark.parametrize("release", ["7b95332", "6b73d51", "d17f88e", "304f5b5"])
def test_a_dotenv_copied_from_the_example_still_works(lab, release):
    filled = {"ANTHROPIC_API_KEY": "from-the-file", "ANTHROPIC_BASE_URL": "{url}", "MODEL_ID": "m"}
    lab.dotenv = (FOLDER / release / "env.example").read_text()
    for name, value in filled.items():
        lab.dotenv = lab.dotenv.replace(f"\n{name}=", f"\n{name}={value}")
    lab.settings = dict.fromkeys(filled, "")
    request = lab.run("Done.").requests[0]
    assert (request.key, request.body["model"]) == ("from-the-file", "m")


@pytest.mark.lessons(4)
def test_the_released_hook_recipe_still_works(lab):
    add_code(lab, RELEASED_HOOK)
    lab.write("AGENTS.md", "Use tabs.")
    assert lab.run("Done.").requests[0].news.endswith("AGENTS.md:\nUse tabs.")


@pytest.mark.exhaustive
def test_the_printed_answer_of_lesson_6_still_passes_in_todays_starter(tmp_path):
    typed = ANSWERS["304f5b5"]["6-typed"].partition(LAST_LINES)[0]
    answer = with_code(Exercise.load("6").starter(), typed[typed.rindex("@beta_tool") :])
    assert verdict_on("6", answer, tmp_path).result == "pass"
