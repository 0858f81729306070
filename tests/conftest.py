import pytest

from classroom.harness import Lab, scratch
from classroom.lessons import lesson_path


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="every lesson, and the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "lessons(first, last=6): the lessons that have the feature")
    config.addinivalue_line("markers", "exhaustive: a slow test, run only with --exhaustive")
    scratch.use(scratch.environment())  # no test may meet the user's keys or proxies


def pytest_collection_modifyitems(config, items):
    if not config.getoption("exhaustive"):
        slow = [item for item in items if item.get_closest_marker("exhaustive")]
        items[:] = [item for item in items if item not in slow]
        config.hook.pytest_deselected(items=slow)


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("exhaustive"):
        advice = "To run them, and each test on every lesson, add --exhaustive."
        terminalreporter.write_line(f"The slow tests were left out. {advice}")


def pytest_generate_tests(metafunc):
    if "number" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("lessons")
        first, last = (*marker.args, 6)[:2] if marker else (1, 6)
        numbers = list(range(first, last + 1))
        # To run a lesson takes time. The drift test holds the earlier lessons equal to the last.
        if "lab" in metafunc.fixturenames and not metafunc.config.getoption("exhaustive"):
            numbers = [last]
        metafunc.parametrize("number", numbers, ids="s0{}".format)


@pytest.fixture
def lab(number, tmp_path):
    return Lab(lesson_path(number), tmp_path, number, seconds=60)
