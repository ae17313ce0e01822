"""The control: fetches packages whole, past every cache, and fails if a service cannot give them.

`probe known` has the real clients fetch a small, well-known package. `probe named` fetches the
packages that a failed step's log names, since one file can be broken in a sound index.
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
from typing import IO, Any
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

Check = tuple[str, Callable[[], None]]
"""What is fetched, and the call that fetches it."""


class Unsound(Exception):
    pass


def run(*command: str, **variables: str) -> None:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise Unsound(" ".join(done.stderr.split())[-400:])


def known_wheel() -> None:
    """With a cutoff, as in every install: an index without upload times is of no use."""
    options = ("--quiet", "--no-config", "--no-cache", "--exclude-newer=2999-01-01")
    run(UV, "pip", "install", *options, "--python", sys.executable, "--target=site", KNOWN_WHEEL)


def known_crate() -> None:
    package = '[package]\nname = "control"\nversion = "0.0.0"\n[lib]\npath = "Cargo.toml"\n'
    Path("Cargo.toml").write_text(f'{package}[dependencies]\n{KNOWN_CRATE} = "1"\n')
    source = []
    if index := os.environ.get("BUGQUARRY_CARGO_INDEX"):
        source += ["--config", 'source.crates-io.replace-with="mirror"']
        source += ["--config", f'source.mirror.registry="sparse+{index.rstrip("/")}/"']
    run(
        CARGO, "vendor", "--respect-source-config", *source, CARGO_HOME=str(Path("cargo").resolve())
    )


def apt(*arguments: str) -> None:
    """Its lists go to this folder, so that the image stays as it is."""
    Path("lists/partial").mkdir(parents=True, exist_ok=True)
    options = (
        f"Dir::State::lists={Path('lists').resolve()}",
        f"Dir::Cache={Path.cwd()}",
        "APT::Sandbox::User=root",
        "APT::Update::Error-Mode=any",
        "Acquire::http::No-Cache=true",
    )
    run("apt-get", "-qq", *(f"-o{option}" for option in options), *arguments)


def known_deb() -> None:
    apt("update")
    apt("download", KNOWN_DEB)


def named_debs(log: str) -> list[Check]:
    files = re.findall(r"://\S+/([a-z0-9][a-z0-9.+-]+)_[^\s/]+\.deb\b", unquote(log))
    return [(name, partial(apt, "download", name)) for name in _first(files)]


def named_wheels(log: str, script: str, projects: list[str]) -> list[Check]:
    """`script` and `projects` are given where the step ran out of time: any may have been slow."""
    index = Mirror(os.environ.get("UV_DEFAULT_INDEX") or _uvs_own_index())
    files = _WHEEL_OR_SDIST.findall(unquote(" ".join(re.findall(r"://\S+|\S+\.whl\b", log))))
    accused = _first(re.findall(f"`{_PIN}`", log) + files) + re.findall(f"(?m)^{_PIN}$", script)
    mentioned = [pin for pin in _first(re.findall(_PIN, log)) if pin not in accused]
    pages = re.findall(rf"://[^/\s]+{re.escape(urlsplit(index.root).path)}([\w.-]+)/(?![\w-])", log)
    releases: list[tuple[str, str, int | None]]
    releases = [(name, "", None) for name in _first(pages) + projects]
    releases += [(name, version, None) for name, version in accused]
    releases += [(name, version, SMALL_BYTES) for name, version in mentioned]
    return [
        (f"{name} {version}".strip(), partial(fetch_release, index, name, version, largest))
        for name, version, largest in releases
    ]


def _uvs_own_index() -> str:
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
    wheels = [file for file in release if _fits_here(file["filename"])]
    for file in wheels or [file for file in release if not file["filename"].endswith(".whl")]:
        fetch_whole(index, file["url"], file["hashes"].get("sha256"), largest)
        if file.get("core-metadata"):
            path, mark, query = file["url"].partition("?")
            with index.open(f"{path}.metadata{mark}{query}") as metadata:
                if not re.search(rb"(?mi)^name:", metadata.read()):
                    raise Unsound("its metadata file is damaged")


def _version_of(filename: str) -> str | None:
    found = _WHEEL_OR_SDIST.fullmatch(filename)
    return found[2] if found else None


def _fits_here(filename: str) -> bool:
    if not filename.endswith(".whl"):
        return False
    python, abi, platform = filename.removesuffix(".whl").split("-")[-3:]
    here = {f"cp3{folder.suffix[1:]}" for folder in Path("/opt/python/lib").glob("python3.*")}
    linux = "manylinux" in platform and os.uname().machine in platform
    return (platform == "any" or linux) and ("py3" in python or abi == "abi3" or abi in here)


def named_crates(log: str, script: str) -> list[Check]:
    """`script` is given where the step ran out of time: any locked crate may have been slow."""
    address = os.environ.get("BUGQUARRY_CARGO_INDEX")
    if not address:  # Cargo has named its folder for the registry after that registry's host.
        folder = next(Path("cargo/registry/index").iterdir())
        address = f"https://{folder.name.rpartition('-')[0]}"
    index = Mirror(address)
    crates = _first(
        re.findall(rf"/([\w-]+)/{_CRATE_VERSION}/download", log)
        + re.findall(rf"://\S+/([\w-]+?)-{_CRATE_VERSION}\.crate", log)
        + re.findall(rf"`([\w-]+) v{_CRATE_VERSION}(?:`| \(registry)", log)
    )
    crates += re.findall(r'name = "([\w-]+)"\nversion = "(.+)"\nsource = "registry', script)
    paths = re.findall(r"([\w/-]+/([\w-]+))(?![\w/.-])", log[-5000:])
    entries = [name for path, name in paths if path.endswith(f"{crate_prefix(name)}/{name}")]
    crates += [(name, "") for name in _first(entries)]
    return [(" ".join(crate), partial(fetch_crate, index, *crate)) for crate in set(crates)]


def fetch_crate(index: Mirror, name: str, version: str) -> None:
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
    with index.open(url) as response, tempfile.TemporaryFile(dir=".") as copy:
        if largest and (response.length or 0) > largest:
            return
        digest = hashlib.sha256()
        while chunk := response.read(1 << 16):
            digest.update(chunk)
            copy.write(chunk)
        whole = digest.hexdigest() == sha256 if sha256 else _is_whole_archive(copy)
    if not whole:
        raise Unsound("its file arrives cut or changed")


def _is_whole_archive(file: IO[bytes]) -> bool:
    if zipfile.is_zipfile(file):
        return True
    file.seek(0)
    try:
        with tarfile.open(fileobj=file) as archive:
            return bool(archive.getmembers())
    except (tarfile.TarError, EOFError, zlib.error):
        return False


def _first(found: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(found))[:MAX_NAMED]


def known_checks(services: list[str]) -> list[Check]:
    checks = {
        "python": (f"{KNOWN_WHEEL} from the Python index", known_wheel),
        "cargo": (f"{KNOWN_CRATE} from Cargo's index", known_crate),
        "apt": (f"{KNOWN_DEB} from apt's mirror", known_deb),
    }
    return [checks[service] for service in services]


def named_checks(services: list[str], order: dict[str, Any]) -> list[Check]:
    log = order["log"]
    checks = named_debs(log) if "apt" in services else []
    if "python" in services:
        checks += named_wheels(log, order["script"], order["projects"])
    if "cargo" in services:
        checks += named_crates(log, order["script"])
    return checks


def problem_of(check: Check) -> str | None:
    what, fetch = check
    try:
        fetch()
    except (Unsound, OSError, HTTPException, ValueError, KeyError) as error:
        return f"{what} cannot be fetched ({error})"
    return None


def main(phase: str) -> None:
    order = json.loads(Path("order.json").read_text())
    tools = {"python": UV, "cargo": CARGO, "apt": "apt-get"}
    services = [name for name in order["services"] if shutil.which(tools[name])]
    if phase == "known":
        shutil.rmtree("work", ignore_errors=True)
        Path("work").mkdir()
    os.chdir("work")
    checks = known_checks(services) if phase == "known" else named_checks(services, order)
    with ThreadPoolExecutor(8) as pool:
        problems = list(filter(None, pool.map(problem_of, checks)))
    if problems:
        sys.exit(problems[0])


if __name__ == "__main__":
    main(sys.argv[1])
