import pytest

from bugquarry.progress import reporter


@pytest.fixture
def messages(monkeypatch):
    messages = []
    monkeypatch.setattr(type(reporter.get()), "say", lambda _, message: messages.append(message))
    return messages
