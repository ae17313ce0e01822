"""An environment: an image in which a fix's tests can run, and how it was made."""

from bugquarry.records import Record
from envbuilder.ci.services import Service
from envbuilder.docker.images import StepFailed
from envbuilder.docker.recipe import Recipe
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import EnvironmentSpec


class BuildFailure(Record):
    """A step of a build that failed by the fault of the project."""

    step: str
    log: str
    summary: str

    @classmethod
    def of(cls, error: StepFailed) -> "BuildFailure":
        return cls.model_construct(step=error.step, log=error.log, summary=str(error))


class Environment(Record):
    spec: EnvironmentSpec
    recipe: Recipe
    image: str
    setup_commit: str
    """The fix from whose manifests the dependencies were resolved."""
    patches: list[EnvironmentPatch]
    """What a model changed. The spec holds all of it but the scripts."""
    reused: bool = False
    """Whether it has the dependencies of another fix."""
    alternative: str = ""
    """A sentence on its unusual version or setting, if one was tried for this one fix's bug."""
    smoke_failure: BuildFailure | None = None
    """Set if none of the project's tests passed in the smoke test, or nearly all failed alike."""


class BuildState(Record):
    """How far the work on one candidate's environment has come. It passes from stage to stage."""

    own_spec: EnvironmentSpec
    """What the fix's own manifests and CI ask for."""
    latest_spec: EnvironmentSpec
    """That spec with the autofixes so far. A repair starts from it."""
    autofixes_left: int
    supplied: list[str] = []
    """The Debian packages that were added for tests. None is tried twice."""
    services: list[Service] = []
    """The same for services."""
    left_out: list[str] = []
    """Why each submodule that the image lacks is missing."""
    last_layer: str = ""
    """The image that the latest build got as far as."""
