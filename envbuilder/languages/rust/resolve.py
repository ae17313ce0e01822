"""Pinning a spec's toolchain and crates, in a sandbox."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime

from bugquarry.errors import InputError, TransientError
from bugquarry.paths import join
from bugquarry.records import Record
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.install_steps import InstallStep, run_step
from envbuilder.docker.other_repos import send_commits
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import layers, toolchains
from envbuilder.languages.rust.git_sources import GitSource, find_source, serving_script
from envbuilder.languages.rust.in_image.resolver import REQUEST_FILE, RESULT_MARKER, ResolveRequest
from envbuilder.languages.rust.lock_files import crates_from_git
from envbuilder.languages.rust.skeleton import Skeleton, skeleton_of
from envbuilder.languages.rust.spec import RustSpec, can_build_on, later_toolchain

MAX_REUSED_LAYERS = 3
MAX_GIT_SOURCES = 30
_STEP_NAME = "Resolving dependencies"
_versions_by_channel_and_day: dict[tuple[str, date], list[str]] = {}


class _ResolverAnswer(Record):
    locks: list[str] = []
    git_source: str | None = None
    """The address of a dependency that Cargo could not fetch."""


def resolve(
    spec: RustSpec, split: Split, images: ImageBuilder, cached_specs: Sequence[RustSpec]
) -> RustSpec:
    """Return a spec with its toolchain chosen and its dependencies locked.

    If one of `cached_specs` has most of those dependencies, the result builds on its layers.
    """
    if not spec.package_folders:
        raise StepFailed(
            "Finding the crate", "error: no Cargo.toml with a package is above the fix"
        )
    recipe = base_recipe(images.docker).adding(layers.tools())
    request = spec.toolchain_request
    toolchain = spec.toolchain if spec.preferred_lock else later_toolchain(spec, cached_specs)
    if not toolchain:
        toolchain = toolchains.choose(request, _available_versions(images, images.build(recipe)))
    images.attempt_log.record("toolchain", f"Rust {toolchain}, where 1.{request.minor} is wanted.")
    image = images.build(recipe.adding(layers.toolchain(toolchain)))

    fix = skeleton_of(split.change.fix, spec.workspace, toolchain)
    base = skeleton_of(split.change.base, spec.workspace, toolchain)
    skeletons = [fix]
    if base != fix and spec.workspace in base.manifests:
        skeletons.append(base)
    if not fix.lock:
        skeletons[0] = fix.but(lock=spec.preferred_lock)
    locks, sources = _lock_with_git_sources(spec, skeletons, images, image)
    skeletons = [skeleton.but(lock=lock) for skeleton, lock in zip(skeletons, locks, strict=True)]
    resolved = spec.but(
        toolchain=toolchain,
        skeletons=skeletons,
        git_sources=sources,
        preferred_lock="",
        reused_layers=[],
    )
    return _with_reused_layers(resolved, cached_specs, images)


def _with_reused_layers(
    spec: RustSpec, cached_specs: Sequence[RustSpec], images: ImageBuilder
) -> RustSpec:
    """Put a spec on top of the first cached dependencies that suit it and are still built."""
    base = base_recipe(images.docker)
    for cached in cached_specs:
        if not can_build_on(spec, cached):
            continue
        cached_layers = layers.shared(cached)
        if not images.docker.has_image(base.adding(*cached_layers).tag()):
            continue
        on_same_layers = spec.but(reused_layers=cached.reused_layers)
        if layers.shared(on_same_layers) == cached_layers:
            return on_same_layers  # It needs no new layer at all.
        reused_layers = [*cached.reused_layers, cached_layers[-1]]
        return spec.but(reused_layers=reused_layers[:MAX_REUSED_LAYERS])
    return spec


def _available_versions(images: ImageBuilder, image: str) -> list[str]:
    """Return the versions of Rust in the conda channel, which is asked once a day."""
    key = (str(images.docker.settings.conda_channel), datetime.now(UTC).date())
    with images.docker.lock("rust versions"):
        if key not in _versions_by_channel_and_day:
            _versions_by_channel_and_day[key] = _list_versions(images, image)
    return _versions_by_channel_and_day[key]


def _list_versions(images: ImageBuilder, image: str) -> list[str]:
    images.attempt_log.begin("looking for a toolchain")
    script = render("envbuilder.languages.rust", "versions.sh.j2", marker=RESULT_MARKER)
    with sandbox.installer(images.docker, image) as container:
        output = container.run(script, images.docker.settings.install_timeout).output
    versions = output.partition(RESULT_MARKER)[2].split()
    if not versions:
        raise TransientError(f"conda_channel lists no Rust toolchain: {output[-300:]}")
    return versions


def _lock_with_git_sources(
    spec: RustSpec, skeletons: list[Skeleton], images: ImageBuilder, image: str
) -> tuple[list[str], list[GitSource]]:
    """Return a lock file for each skeleton, and the commits from GitHub that Cargo asked for."""
    sources: list[GitSource] = []
    while True:
        answer = _run_resolver(spec, skeletons, sources, images, image)
        if answer.git_source is None:
            break
        problem = f"error: its git dependency {answer.git_source} cannot be fetched"
        try:
            source = find_source(answer.git_source, spec.day, images.open_other_repo)
        except InputError as error:
            raise StepFailed(_STEP_NAME, f"{problem}: {error}") from None
        if source in sources or len(sources) == MAX_GIT_SOURCES:
            raise StepFailed(_STEP_NAME, f"{problem}, or has submodules or other such sources")
        sources.append(source)
    own = set(spec.workspace_crates) & set().union(*map(crates_from_git, answer.locks))
    if own:
        problem = f"error: it takes its own crate {min(own)} from git, which could hold the fix"
        raise StepFailed(_STEP_NAME, problem)
    return answer.locks, sources


def _run_resolver(
    spec: RustSpec,
    skeletons: list[Skeleton],
    sources: list[GitSource],
    images: ImageBuilder,
    image: str,
) -> _ResolverAnswer:
    images.attempt_log.begin("resolving dependencies")
    files = _resolver_files(spec, skeletons)
    variables = {
        "CARGO_HOME": f"{sandbox.SCRATCH}/cargo",
        "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
    }

    @contextmanager
    def start_sandbox() -> Iterator[sandbox.Sandbox]:
        with sandbox.installer(images.docker, image) as container:
            container.put({name: text.encode() for name, text in files.items()})
            commits = {source.other_commit for source in sources}
            send_commits(container, commits, images.open_other_repo)
            yield container

    script = f"{serving_script(sources)}cd {sandbox.SCRATCH}\n/usr/bin/python3 -I resolver.py"
    step = InstallStep(_STEP_NAME, script, start_sandbox, variables, services=("cargo",))
    with run_step(step, images.attempt_log) as (_, process):
        log, _marker, result = process.output.partition(RESULT_MARKER)
    images.attempt_log.record("resolve", log or "Resolved.")
    if process.status != 0:
        raise StepFailed(step.name, log)
    return _ResolverAnswer.model_validate_json(result)


def _resolver_files(spec: RustSpec, skeletons: list[Skeleton]) -> dict[str, str]:
    """Return the resolver, its request, and each skeleton in a numbered folder."""
    files = {}
    for number, skeleton in enumerate(skeletons):
        for path, text in skeleton.files().items():
            files[f"{number}/{path}"] = text
    request = ResolveRequest(
        folders=[join(str(number), spec.workspace) for number in range(len(skeletons))],
        day=spec.day.isoformat(),
        base_time=f"{spec.base_time:%Y-%m-%dT%H:%M:%S}",
        workspace_crates=spec.workspace_crates,
    )
    files[REQUEST_FILE] = json.dumps(request)
    files["resolver.py"] = resource("envbuilder.languages.rust.in_image", "resolver.py")
    return files
