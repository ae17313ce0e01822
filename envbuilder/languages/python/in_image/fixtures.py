"""The `model_provider` fixture: the stand-in provider's two files, as an object."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest

from envbuilder.runner.in_image import mock_llm


class ModelProvider:
    def __init__(self) -> None:
        self.url = os.environ["MODEL_PROVIDER_URL"]
        self._folder = Path(os.environ[mock_llm.FOLDER_VARIABLE])

    def reply(self, *replies: str | dict[str, Any]) -> None:
        """Add to the replies that wait."""
        script = self._folder / mock_llm.REPLIES
        waiting = json.loads(script.read_bytes()) if script.exists() else []
        script.write_text(json.dumps([*waiting, *replies]))

    @property
    def requests(self) -> list[dict[str, Any]]:
        log = self._folder / mock_llm.REQUESTS
        return list(map(json.loads, log.read_bytes().splitlines())) if log.exists() else []


@pytest.fixture
def model_provider() -> ModelProvider:
    return ModelProvider()


def pytest_runtest_logstart() -> None:
    mock_llm.reset()
