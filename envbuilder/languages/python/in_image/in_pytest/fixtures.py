"""The `model_provider` fixture, through which a test scripts the mock model server."""

import json
import os
from pathlib import Path
from typing import Any, Dict, List, Union

import pytest

from envbuilder.runner.in_image import mock_llm


class ModelProvider:
    """The mock model server, as a test sees it. They talk through two files."""

    def __init__(self) -> None:
        self.url = os.environ["MODEL_PROVIDER_URL"]
        self._folder = Path(os.environ[mock_llm.FOLDER_VARIABLE])

    def reply(self, *replies: Union[str, Dict[str, Any]]) -> None:
        """Queue replies for the next requests."""
        file = self._folder / mock_llm.REPLIES
        queued = []
        if file.exists():
            queued = json.loads(file.read_bytes())
        file.write_text(json.dumps([*queued, *replies]))

    @property
    def requests(self) -> List[Dict[str, Any]]:
        """Return the requests that the server has received during this test."""
        file = self._folder / mock_llm.REQUESTS
        if not file.exists():
            return []
        return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.fixture
def model_provider() -> ModelProvider:
    """Return the mock model server."""
    return ModelProvider()


def pytest_runtest_logstart() -> None:
    """Start each test with no queued replies and no requests."""
    mock_llm.reset()
