"""Facts about the Python ecosystem, loaded from knowledge.toml."""

import tomllib

from bugquarry.records import Record
from bugquarry.text import resource


class PythonKnowledge(Record):
    """The tables of knowledge.toml, which explains each one."""

    heavy: list[str]
    dev_tools: list[str]
    distributions: dict[str, str]
    pytest_plugins: dict[str, str]
    system_packages: dict[str, str]


KNOWLEDGE = PythonKnowledge.model_validate(
    tomllib.loads(resource("envbuilder.languages.python", "knowledge.toml"))
)
