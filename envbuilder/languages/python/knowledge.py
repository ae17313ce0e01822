"""Facts about the Python ecosystem, which knowledge.toml lists."""

import tomllib

from bugquarry.records import Record
from bugquarry.text import resource


class Knowledge(Record):
    heavy: list[str]
    distributions: dict[str, str]
    pytest_plugins: dict[str, str]
    system_packages: dict[str, str]


KNOWLEDGE = Knowledge(**tomllib.loads(resource("envbuilder.languages.python", "knowledge.toml")))
