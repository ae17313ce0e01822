"""A run's folder: a trajectory for each task, and the predictions made of them."""

import hashlib
import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from bugquarry.errors import UsageError
from bugquarry.files import atomic_write
from bugquarry.records import Record, Task
from evaluation.runs import task_digest
from solvers.records import Strategy, Trajectory, statement_digest

_PREDICTED = {"instance_id", "model_patch", "cost_usd", "input_tokens", "output_tokens"}


class _Heading(Record):
    id: str
    model: str
    strategy: Strategy


def name_of(model: str, strategy: Strategy) -> str:
    """As leaderboards show the agent."""
    skill = hashlib.sha256(strategy.skill.encode()).hexdigest()[:6]
    parts = {
        f"skill-{skill}": strategy.skill,
        "no-workspace": not strategy.workspace,
        "no-trace": not strategy.trace,
    }
    return "+".join([model, *(part for part, applies in parts.items() if applies)])


def transcripts_of(task: Task) -> list[str]:
    """Globs under the home, for the conversations of every run on a task."""
    return [f"transcripts/solve-{'?' * 20}-{quote(task.instance_id, safe='')}/*"]


class RunFolder:
    def __init__(self, path: Path, model: str, strategy: Strategy) -> None:
        self.path, self.strategy, self.name = path, strategy, name_of(model, strategy)
        self.predictions = path / "preds.json"
        heading = _Heading(id=uuid.uuid4().hex[:12], model=model, strategy=strategy)
        if not (file := path / "run.json").exists() and not self.predictions.exists():
            atomic_write(file, heading.model_dump_json(indent=2))
        try:
            earlier = _Heading.model_validate_json(file.read_bytes())
        except (ValueError, FileNotFoundError):
            raise UsageError(f"{path} holds some other run. Name another --out.") from None
        if earlier.but(id=heading.id) != heading:
            other = name_of(earlier.model, earlier.strategy)
            raise UsageError(f"{path} holds a run of {other}, not {self.name}. Name another --out.")
        self._id = earlier.id

    def subject(self, task: Task) -> str:
        """Who pays for the attempt, and whose transcript a run after a kill plays again."""
        return f"solve-{self._id}{task_digest(task)[:8]}-{task.instance_id}"

    def read(self, task: Task) -> Trajectory | None:
        """Return the task's trajectory, unless its tests or its statement have changed since."""
        found = self._read(self._file(task.instance_id))
        if not found or found.task_digest != task_digest(task):
            return None
        return found if found.statement_digest in (None, statement_digest(task)) else None

    def write(self, trajectory: Trajectory) -> None:
        """Save a trajectory. One of an earlier version of the task stays beside it."""
        file = self._file(trajectory.instance_id)
        if file.exists():
            file.rename(file.with_name(f"earlier-{uuid.uuid4().hex[:8]}.json"))
        atomic_write(file, json.dumps(trajectory.model_dump(), indent=1))

    def write_predictions(self) -> None:
        """Of every trajectory here, so that runs on different tasks add up."""
        found = filter(None, map(self._read, sorted(self.path.glob("*/*.traj.json"))))
        atomic_write(self.predictions, json.dumps(self._rows(found), indent=2) + "\n")

    def _rows(self, trajectories: Iterable[Trajectory]) -> dict[str, dict[str, object]]:
        return {
            it.instance_id: {"model_name_or_path": self.name} | it.model_dump(include=_PREDICTED)
            for it in trajectories
        }

    def _file(self, instance_id: str) -> Path:
        name = quote(instance_id, safe="").replace("..", "%2E%2E")
        return self.path / name / f"{name}.traj.json"

    def _read(self, file: Path) -> Trajectory | None:
        try:
            return Trajectory.model_validate(json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None
