"""Storing the lists and downloaded hours that an operator supplies. This needs no Prefect."""

from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.home import make_home
from bugquarry.progress import reporter
from bugquarry.records import ArchiveHour, Record, Repo
from bugquarry.secrets import SecretUrl, redact
from bugquarry.settings import Settings
from bugquarry.text import counted, shorten
from miners.archive.hours import HourReading, read_file
from miners.clones.remote import Throttled
from miners.discovery.lists import read_list
from warehouse import discovery, spool
from warehouse.database import load_spool

NO_TOKEN = "With no GITHUB_TOKEN, hours are read, but no repository is looked up or swept."


class Ingestion(Record):
    """What one run of `ingest` read and found."""

    hours: list[ArchiveHour] = []
    looked_up: int = 0
    admitted: int = 0
    swept: int = 0
    candidates: int = 0
    """How many new candidates the sweeps found."""
    pending: int = 0
    """How many of those wait to be built."""
    problems: list[str] = []
    finished: bool = True


class DiscoverResult(Record):
    """What one run of `discover` added to the pool of repositories."""

    listed: int
    new: int
    """How many of those were not in the pool."""
    problems: list[str]
    finished: bool


def discover(lists: list[str], settings: Settings) -> DiscoverResult:
    """Put the repositories of these lists into the pool, to wait for their lookup."""
    repos: dict[str, Repo] = {}
    problems = []
    finished = True
    for source in lists:
        try:
            listing = read_list(source, settings)
        except (InputError, Throttled) as error:
            problems.append(redact(str(error)))
            finished = False
            continue
        if listing.unread_lines:
            lines = shorten(", ".join(map(str, listing.unread_lines)), 100)
            count = counted(len(listing.unread_lines), "line")
            problem = f"has {count} with no readable owner/name or link: {lines}."
            problems.append(f"{SecretUrl(source)} {problem}")
        for name in listing.repos:
            repos.setdefault(name.lower(), waiting(name, "list"))
    for problem in problems:
        reporter.get().say(problem)
    before = sum(discovery.pool_sizes(settings.home).values())
    if repos:
        make_home(settings.home)
        spool.put(settings.home, repos=repos.values())
    new = sum(discovery.pool_sizes(settings.home).values()) - before
    return DiscoverResult(listed=len(repos), new=new, problems=problems, finished=finished)


def waiting(repo: str, discovered_by: str) -> Repo:
    """Return the pool's row for a repository that has not been looked up yet."""
    return Repo(
        repo=repo, discovered_by=discovered_by, status="waiting", reason="not looked up yet"
    )


def ingest_files(paths: list[Path], settings: Settings) -> Ingestion:
    """Read hours of GH Archive from files. A file that cannot be read stops no other."""
    hours = []
    problems = []
    for path in paths:
        try:
            reading = read_file(path)
        except InputError as error:
            reporter.get().say(str(error))
            problems.append(str(error))
        else:
            make_home(settings.home)
            hours.append(record_hour(reading, settings))
    return Ingestion(hours=hours, problems=problems, finished=not problems)


def record_hour(reading: HourReading, settings: Settings) -> ArchiveHour:
    """Store an hour's counts and hints, and return the counts."""
    spool.put(settings.home, hours=[reading.hour], hints=reading.hints)
    load_spool(settings.home)
    return reading.hour
