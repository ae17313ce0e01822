import pytest

from bugquarry.progress import reporter


@pytest.fixture
def said(monkeypatch):
    said = []
    monkeypatch.setattr(type(reporter.get()), "say", lambda _, message: said.append(message))
    return said
