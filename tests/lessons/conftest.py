import json

import pytest


@pytest.fixture
def dense_tokens(monkeypatch):
    """A server that counts tokens as densely as current models do."""
    monkeypatch.setattr("classroom.usage.tokens", lambda block: len(json.dumps(block)) * 2 // 5)
