import gc
import importlib
import os
import signal

import pytest

from classroom import scratch
from classroom.course import lesson_path
from tests.helpers.support import LessonLab


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the slow sweeps")
    parser.addoption("--sequences", type=int, default=300, help="for the history property test")
    parser.addoption("--endpoint", help="base URL for the smoke test; its key goes in SMOKE_KEY")
    parser.addoption("--endpoint-model", default="", help="model id for the smoke test")


def pytest_configure(config):
    config.addinivalue_line("markers", "lessons(first, last=6): the lessons that have the feature")
    config.addinivalue_line("markers", "exhaustive: a slow sweep, run only with --exhaustive")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


def pytest_generate_tests(metafunc):
    if "number" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("lessons")
        first, last = (*marker.args, 6)[:2] if marker else (1, 6)
        numbers = list(range(first, last + 1))
        wants_all = metafunc.config.getoption("exhaustive") or metafunc.config.getoption("endpoint")
        # To run a lesson is slow. The drift test holds the earlier lessons equal to the last.
        if "lab" in metafunc.fixturenames and not wants_all:
            numbers = [last]
        metafunc.parametrize("number", numbers, ids="s0{}".format)


@pytest.fixture(autouse=True, scope="session")
def sdk_spared_from_garbage_collection():
    """Walking the SDK's many objects again and again would take much of the suite's time."""
    importlib.import_module("anthropic.resources.messages")
    gc.freeze()


@pytest.fixture(autouse=True)
def nothing_inherited(monkeypatch):
    for name in list(os.environ):
        if name.startswith(scratch.SETTINGS) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "*")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it


@pytest.fixture
def lab(number, tmp_path):
    return LessonLab(number, lesson_path(number), tmp_path)
