"""The programs and the services that failing tests ask for, in any language."""

import re
import tomllib

from bugquarry.git import Tree
from bugquarry.text import resource
from envbuilder.ci.configs import CiJob, jobs_with_services
from envbuilder.ci.services import USUAL_PORTS, Service, ServiceKind

_PACKAGE_OF: dict[str, str] = tomllib.loads(resource("envbuilder.build", "programs.toml"))
_ALSO_COMMON_WORDS = {"convert", "dot", "expect", "file", "ip", "kill", "node", "screen", "tree"}
"""These count as programs only where the system itself has failed to start one."""
_NOT_STARTED = re.compile(
    r"No such file or directory: (?:\w*Path\()?b?'([\w-]+)'"
    r"|(?<![\w-])([\w-]+): (?:command )?not found"
    r"|\benv: \W?([\w-]+)\W?: No such file"
)
_SAID_TO_BE_MISSING = re.compile(
    r"(?i)\b(?:requires?|needs?|find|install|spawn|execute|run|no) ['\"`]?([\w-]+)"
    r"|(?<![\w-])([\w-]+)['\"`]? (?:\w+ ){0,2}"
    r"(?:not (?:be )?(?:found|installed|available)|required)"
)
_PARAMETERS = re.compile(r"(?m)^FAILED \S+?\[(\S*)\]$")
_REFUSED = re.compile(
    r"(?i)connection refused|connect call failed|PoolTimedOut"
    r"|\.s\.PGSQL\.\d+|connecting to localhost:\d+\. Cannot assign"
)
_UNREACHABLE = re.compile(
    r"(?i)connect|translate host name|name resolution|not (set|running|available|reachable)"
    r"|\b(requires?|needs?)\b"
)
_NAMES_A_SERVICE: dict[ServiceKind, re.Pattern[str]] = {
    "postgres": re.compile(r"(?i)psycopg|postgres|asyncpg|DATABASE_URL|\b5432\b"),
    "redis": re.compile(r"(?i)redis|\b6379\b"),
}


def packages_for_programs(log: str, repo: str) -> list[str]:
    """Return the Debian packages of the programs that a log shows to be missing.

    A test often falls back quietly where a program is absent. So a program's name among the
    parameters of a line `FAILED id` counts too. The project itself is never installed.
    """
    said = {"".join(groups) for groups in _SAID_TO_BE_MISSING.findall(log)}
    said.update(re.split(r"-|%20|\n", "\n".join(_PARAMETERS.findall(log))))
    names = {"".join(groups) for groups in _NOT_STARTED.findall(log)} | (said - _ALSO_COMMON_WORDS)
    known = [name for name in names if name in _PACKAGE_OF]
    return sorted({_PACKAGE_OF[name] for name in known if not _is_the_project(name, repo)})


def _is_the_project(program: str, repo: str) -> bool:
    """A wrapper or a plugin is named after the program too, but has a further word of its own."""
    project = _words(repo.rpartition("/")[2])
    return bool(project) and project <= _words(f"{program} {_PACKAGE_OF[program]}")


def _words(name: str) -> set[str]:
    """Return the words that set a name apart."""
    return set(re.findall(r"[a-z0-9]+", name.lower())) - {"git", "cli", "shell", "utils"}


def job_for_services(log: str, tree: Tree) -> CiJob:
    """Return a job with the services that a log shows to be out of reach, if any.

    They are set up as the project's CI or its Compose file has them, or else as is usual.
    """
    is_refused = bool(_REFUSED.search(log))
    if not is_refused and not _UNREACHABLE.search(log):
        return CiJob()
    named = [kind for kind, pattern in _NAMES_A_SERVICE.items() if pattern.search(log)]
    if not named and not is_refused:
        return CiJob()

    def suitability(job: CiJob) -> tuple[int, int]:
        ports = [service for service in job.services if re.search(rf"\b{service.port}\b", log)]
        return len(ports), sum(service.kind in named for service in job.services)

    job = max(jobs_with_services(tree), key=suitability, default=CiJob())
    if not is_refused and not any(suitability(job)):
        return CiJob()
    services = {service.kind: service for service in job.services}
    if is_refused:
        for kind in named:
            services.setdefault(kind, Service(kind=kind, port=USUAL_PORTS[kind]))
    return CiJob(services=list(services.values()), variables=job.variables)
