"""Fetches packages whole, past every cache, and fails if a package mirror cannot deliver them.

`probe known` has the real clients fetch a small, well-known package. `probe named` fetches the
packages that a failed step's log names, since one file can be broken in a working index.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from envbuilder.docker.network.in_image.web import Mirror, StatusError, crate_prefix

UV = "/opt/tools/bin/uv"
CARGO = "/opt/tools/cargo"
KNOWN_WHEEL = "iniconfig"
KNOWN_CRATE = "itoa"
KNOWN_DEB = "hostname"

MAX_NAMED = 8
SMALL_BYTES = 5 << 20
"""Of a package that a log only mentions in passing, no larger file is fetched."""
_ABSENT = (404, 410)
_PIN = r"([A-Za-z0-9][\w.-]*)(?:\[[\w,.-]*\])?==(\d[\w.!+]*\w|\d)"
_WHEEL_OR_SDIST = re.compile(
    r"([A-Za-z0-9][\w.-]*?)-(\d[\w.!+]*?)(?:-[\w.-]+\.whl|\.tar\.gz|\.zip)\b"
)
_CRATE_VERSION = r"(\d+\.\d+\.\d+[\w.+-]*?)"

_Match = TypeVar("_Match")


class Fetch(NamedTuple):
    """One package to try."""

    what: str
    run: Callable[[], None]


class FetchFailed(Exception):
    """A package did not arrive, or not whole."""


def run(*command: str, **variables: str) -> None:
    """Run a package client, and raise `FetchFailed` if it fails."""
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise FetchFailed(" ".join(done.stderr.split())[-400:])


def fetch_known_wheel() -> None:
    """Install a wheel with a cutoff date, as every install does: the index needs upload times."""
    options = ("--quiet", "--no-config", "--no-cache", "--exclude-newer=2999-01-01")
    run(UV, "pip", "install", *options, "--python", sys.executable, "--target=site", KNOWN_WHEEL)


def fetch_known_crate() -> None:
    package = '[package]\nname = "control"\nversion = "0.0.0"\n[lib]\npath = "Cargo.toml"\n'
    Path("Cargo.toml").write_text(f'{package}[dependencies]\n{KNOWN_CRATE} = "1"\n')
    source = []
    index = os.environ.get("BUGQUARRY_CARGO_INDEX")
    if index:
        source += ["--config", 'source.crates-io.replace-with="mirror"']
        source += ["--config", f'source.mirror.registry="sparse+{index.rstrip("/")}/"']
    home = str(Path("cargo").resolve())
    run(CARGO, "vendor", "--respect-source-config", *source, CARGO_HOME=home)


def apt(*arguments: str) -> None:
    """Run apt-get with its lists in the current folder, so that the image stays as it is."""
    Path("lists/partial").mkdir(parents=True, exist_ok=True)
    options = (
        f"Dir::State::lists={Path('lists').resolve()}",
        f"Dir::Cache={Path.cwd()}",
        "APT::Sandbox::User=root",
        "APT::Update::Error-Mode=any",
        "Acquire::http::No-Cache=true",
    )
    run("apt-get", "-qq", *(f"-o{option}" for option in options), *arguments)


def fetch_known_deb() -> None:
    apt("update")
    apt("download", KNOWN_DEB)


def named_debs(log: str) -> list[Fetch]:
    """Return a fetch for each Debian package whose file a log names."""
    names = re.findall(r"://\S+/([a-z0-9][a-z0-9.+-]+)_[^\s/]+\.deb\b", unquote(log))
    return [Fetch(name, partial(apt, "download", name)) for name in _first_few(names)]


def named_wheels(log: str, script: str, projects: list[str]) -> list[Fetch]:
    """Return a fetch for each Python project or release that a log names.

    `script` and `projects` are given where the step ran out of time: any may have been slow.
    """
    index = Mirror(os.environ.get("UV_DEFAULT_INDEX") or _default_index_of_uv())
    index_path = re.escape(urlsplit(index.root).path)
    pages = re.findall(rf"://[^/\s]+{index_path}([\w.-]+)/(?![\w-])", log)
    links = " ".join(re.findall(r"://\S+|\S+\.whl\b", log))
    blamed = _first_few(re.findall(f"`{_PIN}`", log) + _WHEEL_OR_SDIST.findall(unquote(links)))
    blamed += re.findall(f"(?m)^{_PIN}$", script)
    mentioned = [pin for pin in _first_few(re.findall(_PIN, log)) if pin not in blamed]

    def release(name: str, version: str = "", largest: int | None = None) -> Fetch:
        what = f"{name} {version}".strip()
        return Fetch(what, partial(fetch_release, index, name, version, largest))

    fetches = [release(name) for name in _first_few(pages) + projects]
    fetches += [release(name, version) for name, version in blamed]
    fetches += [release(name, version, SMALL_BYTES) for name, version in mentioned]
    return fetches


def _default_index_of_uv() -> str:
    command = [UV, "pip", "compile", "--no-config", "--no-cache", "--no-header", "--emit-index-url"]
    command += ["--python", sys.executable, "-"]
    return subprocess.run(command, input="", capture_output=True, text=True).stdout.split()[-1]


def fetch_release(index: Mirror, name: str, version: str, largest: int | None = None) -> None:
    """Fetch the files that this image would install. A release that is not listed is no fault."""
    try:
        listed = index.python_files(re.sub(r"[-_.]+", "-", name).lower())
    except StatusError as error:
        if error.status in _ABSENT:
            return
        raise
    release = [file for file in listed if _version_of(file["filename"]) == version]
    wheels = [file for file in release if _is_wheel_for_this_image(file["filename"])]
    sdists = [file for file in release if not file["filename"].endswith(".whl")]
    for file in wheels or sdists:
        fetch_whole(index, file["url"], file["hashes"].get("sha256"), largest)
        if file.get("core-metadata"):
            path, mark, query = file["url"].partition("?")
            with index.open(f"{path}.metadata{mark}{query}") as metadata:
                if not re.search(rb"(?mi)^name:", metadata.read()):
                    raise FetchFailed("its metadata file is damaged")


def _version_of(filename: str) -> str | None:
    found = _WHEEL_OR_SDIST.fullmatch(filename)
    if found:
        return found[2]
    return None


def _is_wheel_for_this_image(filename: str) -> bool:
    if not filename.endswith(".whl"):
        return False
    python, abi, platform = filename.removesuffix(".whl").split("-")[-3:]
    abis = {f"cp3{folder.suffix[1:]}" for folder in Path("/opt/python/lib").glob("python3.*")}
    is_for_this_linux = "manylinux" in platform and os.uname().machine in platform
    fits_platform = platform == "any" or is_for_this_linux
    fits_python = "py3" in python or abi == "abi3" or abi in abis
    return fits_platform and fits_python


def named_crates(log: str, script: str) -> list[Fetch]:
    """Return a fetch for each crate that a log names.

    `script` is given where the step ran out of time: any locked crate may have been slow.
    """
    address = os.environ.get("BUGQUARRY_CARGO_INDEX")
    if not address:  # Cargo has named its folder for the registry after that registry's host.
        folder = next(Path("cargo/registry/index").iterdir())
        address = f"https://{folder.name.rpartition('-')[0]}"
    index = Mirror(address)
    crates = _first_few(
        re.findall(rf"/([\w-]+)/{_CRATE_VERSION}/download", log)
        + re.findall(rf"://\S+/([\w-]+?)-{_CRATE_VERSION}\.crate", log)
        + re.findall(rf"`([\w-]+) v{_CRATE_VERSION}(?:`| \(registry)", log)
    )
    crates += re.findall(r'name = "([\w-]+)"\nversion = "(.+)"\nsource = "registry', script)
    paths = re.findall(r"([\w/-]+/([\w-]+))(?![\w/.-])", log[-5000:])
    entries = [name for path, name in paths if path.endswith(f"{crate_prefix(name)}/{name}")]
    crates += [(name, "") for name in _first_few(entries)]
    return [Fetch(" ".join(crate), partial(fetch_crate, index, *crate)) for crate in set(crates)]


def fetch_crate(index: Mirror, name: str, version: str) -> None:
    """Fetch a crate's index entry and its file. A crate that is not listed is no fault."""
    try:
        entries = index.crate_versions(name)
    except StatusError as error:
        if error.status in (*_ABSENT, 403, 451):  # Cargo reads all of these as "no such crate".
            return
        raise
    for entry in entries:
        if entry["vers"] == version:
            url = index.crate_url(entry["name"], version, entry["cksum"])
            fetch_whole(index, url, entry["cksum"])


def fetch_whole(index: Mirror, url: str, sha256: str | None, largest: int | None = None) -> None:
    """Download a file, unless it has more than `largest` bytes, and check that it is whole."""
    with index.open(url) as response, tempfile.TemporaryFile(dir=".") as copy:
        if largest and (response.length or 0) > largest:
            return
        digest = hashlib.sha256()
        while chunk := response.read(1 << 16):
            digest.update(chunk)
            copy.write(chunk)
        is_whole = digest.hexdigest() == sha256 if sha256 else _is_whole_archive(copy)
    if not is_whole:
        raise FetchFailed("its file arrives cut or changed")


def _is_whole_archive(file: IO[bytes]) -> bool:
    if zipfile.is_zipfile(file):
        return True
    file.seek(0)
    try:
        with tarfile.open(fileobj=file) as archive:
            return bool(archive.getmembers())
    except (tarfile.TarError, EOFError, zlib.error):
        return False


def _first_few(found: Iterable[_Match]) -> list[_Match]:
    return list(dict.fromkeys(found))[:MAX_NAMED]


def known_packages(services: list[str]) -> list[Fetch]:
    """Return a fetch of one well-known package for each service."""
    fetches = {
        "python": Fetch(f"{KNOWN_WHEEL} from the Python index", fetch_known_wheel),
        "cargo": Fetch(f"{KNOWN_CRATE} from Cargo's index", fetch_known_crate),
        "apt": Fetch(f"{KNOWN_DEB} from apt's mirror", fetch_known_deb),
    }
    return [fetches[service] for service in services]


def named_packages(services: list[str], request: dict[str, Any]) -> list[Fetch]:
    """Return a fetch of each package of these services that the failed step names."""
    log = request["log"]
    fetches = []
    if "apt" in services:
        fetches += named_debs(log)
    if "python" in services:
        fetches += named_wheels(log, request["script"], request["projects"])
    if "cargo" in services:
        fetches += named_crates(log, request["script"])
    return fetches


def problem_of(fetch: Fetch) -> str | None:
    """Run a fetch, and return what went wrong with it, if anything."""
    try:
        fetch.run()
    except (FetchFailed, OSError, HTTPException, ValueError, KeyError) as error:
        return f"{fetch.what} cannot be fetched ({error})"
    return None


def main(phase: str) -> None:
    """Run the phase `known` or `named`, and exit with the first problem, if there is one."""
    request = json.loads(Path("request.json").read_text())
    clients = {"python": UV, "cargo": CARGO, "apt": "apt-get"}
    services = [name for name in request["services"] if shutil.which(clients[name])]
    if phase == "known":
        shutil.rmtree("work", ignore_errors=True)
        Path("work").mkdir()
        os.chdir("work")
        fetches = known_packages(services)
    else:
        os.chdir("work")  # It holds apt's lists and Cargo's home from the first phase.
        fetches = named_packages(services, request)
    with ThreadPoolExecutor(8) as pool:
        problems = [problem for problem in pool.map(problem_of, fetches) if problem]
    if problems:
        sys.exit(problems[0])


if __name__ == "__main__":
    main(sys.argv[1])
