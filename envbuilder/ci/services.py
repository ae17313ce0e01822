"""The databases that a project starts for its tests, in CI or with Compose."""

import re
from collections.abc import Iterator
from typing import Literal

from bugquarry.config_files import Table, string, strings, table
from bugquarry.records import Record

ServiceKind = Literal["postgres", "redis"]

USUAL_PORTS: dict[ServiceKind, int] = {"postgres": 5432, "redis": 6379}
_IMAGES: dict[ServiceKind, re.Pattern[str]] = {
    "postgres": re.compile(r"postgres(ql)?|postgis|pgvector|timescaledb\S*"),
    "redis": re.compile(r"redis(-server|-stack\S*)?|valkey"),
}
_VALUE_WITH_A_DEFAULT = re.compile(r"\$\{\w+:?-([^}]*)\}")
_NAME = re.compile(r"[A-Za-z0-9_][\w.-]{0,62}", re.ASCII)
_POSTGRES_URL = re.compile(r"postg\w+(?:\+\w+)?://(?:(\w[\w-]*)[^@\s]*@)?[^/\s]*/(\w[\w-]*)")
_CREATE_DATABASE = re.compile(r"(?i)(?:create database|createdb(?: -\S+ \S+)*) +\"?(\w+)")
_USER_VARIABLE = re.compile(r"(PG|(POSTGRES\w*|DB|DATABASE)_)USER(NAME)?")
_DATABASE_VARIABLE = re.compile(r"PGDATABASE|POSTGRES\w*_(DB|DATABASE)|(DB|DATABASE)_NAME")


class Service(Record):
    """A server that the runner starts. An image keeps it as JSON, so its keys must stay."""

    kind: ServiceKind
    port: int
    host: str = "localhost"
    """A further name under which the tests may look for it."""
    users: list[str] = []
    databases: list[str] = []
    password: str = ""
    """Of Redis. PostgreSQL takes any."""

    def with_names_in(self, variables: dict[str, str], commands: str = "") -> "Service":
        """Return the service with the users and databases that variables and commands name."""
        if self.kind != "postgres":
            return self
        users = list(self.users)
        databases = [*self.databases, *_CREATE_DATABASE.findall(commands)]
        for name, value in variables.items():
            if _USER_VARIABLE.fullmatch(name):
                users.append(value)
            elif _DATABASE_VARIABLE.fullmatch(name):
                databases.append(value)
        for user, database in _POSTGRES_URL.findall(" ".join([*variables.values(), commands])):
            users.append(user)
            databases.append(database)
        return self.but(users=_plain_names(users), databases=_plain_names(databases))


def read_services(declared: object, *, by_name: bool) -> list[Service]:
    """Return the first service of each kind in a `services` entry of CI or of Compose.

    `by_name` says that tests may reach one under its own name, and not only on localhost.
    """
    found: dict[ServiceKind, Service] = {}
    for name, entry in _entries(declared):
        image = _filled(string(entry, "image") or string(entry, "name") or name)
        image = re.split("[:@]", image.rpartition("/")[2])[0]
        for kind, pattern in _IMAGES.items():
            if pattern.fullmatch(image) and kind not in found:
                host = string(entry, "alias") or name or image
                is_usable = by_name and _NAME.fullmatch(host)
                found[kind] = _service(kind, host if is_usable else "localhost", entry)
    return list(found.values())


def _entries(declared: object) -> Iterator[tuple[str, Table]]:
    """GitHub and Compose have a table of services. GitLab and Travis have a list."""
    for name, entry in table(declared).items():
        yield name, table(entry)
    if isinstance(declared, str):
        declared = [declared]
    if isinstance(declared, list):
        for entry in declared:
            yield "", table(entry) or {"image": entry}


def _service(kind: ServiceKind, host: str, entry: Table) -> Service:
    variables = _variables(entry.get("env") or entry.get("environment"))
    service = Service(kind=kind, host=host, port=_published_port(entry, USUAL_PORTS[kind]))
    if kind == "postgres":
        return service.with_names_in(variables)
    command = string(entry, "command") or " ".join(strings(entry.get("command")))
    required = re.search(r"--requirepass +(\S+)", _filled(command))
    password = required[1].strip("'\"") if required else variables.get("REDIS_PASSWORD", "")
    return service.but(password=password if _NAME.fullmatch(password) else "")


def _published_port(entry: Table, usual: int) -> int:
    """Return the port on localhost, as in `5433:5432`, or else the usual one."""
    ports = entry.get("ports")
    for port in ports if isinstance(ports, list) else []:
        text = (
            port
            if isinstance(port, str)
            else f"{string(port, 'published')}:{string(port, 'target')}"
        )
        mapped = re.search(rf"(?<!\d)(\d{{4,5}}):{usual}\b", _filled(text))
        if mapped and 1024 <= int(mapped[1]) <= 65535:
            return int(mapped[1])
    return usual


def _variables(declared: object) -> dict[str, str]:
    """Compose also takes a list of `NAME=value`."""
    pairs = [(name, value) for name, value in table(declared).items() if isinstance(value, str)]
    pairs += [line.partition("=")[::2] for line in strings(declared)]
    return {name: _filled(value) for name, value in pairs}


def _filled(text: str) -> str:
    return _VALUE_WITH_A_DEFAULT.sub(r"\1", text)


def _plain_names(names: list[str]) -> list[str]:
    return sorted({name for name in names if _NAME.fullmatch(name)})
