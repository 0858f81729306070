"""Written against the release, as a student's own program would be. Do not bring it up to date."""

import lesson


@lesson.tool(path=lesson.TEXT)
def count_words(path):
    """Count the words in a file."""
    return str(len(lesson.resolve(path).read_text().split()))


def keep_private(agent, call):
    return "that is private" if "private" in call["input"].get("path", "") else None


lesson.READ_ONLY_TOOLS.add("count_words")
lesson.register_hook("PreToolUse", keep_private)
counter = lesson.Profile("counter", "You count.", ("count_words",), True, 5)
report = lesson.run_subagent("Count the words.", counter, "counting")

messages = []
answered = lesson.run_turn(messages, lesson.MAIN, "Count them again.")
