"""A run's folder: a trajectory for each task, and the predictions made of them."""

import hashlib
import json
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bugquarry.errors import UsageError
from bugquarry.files import atomic_write
from bugquarry.records import Record, Task
from solvers.records import Strategy, Trajectory, statement_digest

_PREDICTIONS = "preds.json"
_PREDICTION_FIELDS = {"instance_id", "model_patch", "cost_usd", "input_tokens", "output_tokens"}


class _RunFile(Record):
    """What `run.json` holds."""

    id: str
    model: str
    strategy: Strategy


def agent_name(model: str, strategy: Strategy) -> str:
    """Return the name under which leaderboards show a model with this strategy."""
    parts = [model]
    if strategy.skill:
        parts.append(f"skill-{hashlib.sha256(strategy.skill.encode()).hexdigest()[:6]}")
    if not strategy.workspace:
        parts.append("no-workspace")
    if not strategy.trace:
        parts.append("no-trace")
    return "+".join(parts)


def folder_name(name: str) -> str:
    """Return a model's or an agent's name in a form that is safe for a folder."""
    return re.sub(r"[^\w+-]+", "_", name, flags=re.ASCII)[-200:]


@dataclass(frozen=True)
class RunFolder:
    """The files of one agent's run. `open_run` gives one."""

    path: Path
    id: str
    name: str
    strategy: Strategy

    @property
    def predictions(self) -> Path:
        return self.path / _PREDICTIONS

    def subject(self, task: Task) -> str:
        """Return the key under which an attempt's spending and transcript are kept."""
        return f"solve-{self.id}{task.digest[:8]}-{task.instance_id}"

    def read(self, task: Task) -> Trajectory | None:
        """Return the task's trajectory, unless its tests or its statement have changed since."""
        trajectory = _read_trajectory(self._file(task.instance_id))
        if not trajectory or trajectory.task_digest != task.digest:
            return None
        if trajectory.statement_digest not in (None, statement_digest(task)):
            return None
        return trajectory

    def write(self, trajectory: Trajectory) -> None:
        """Save a trajectory. One of an earlier version of the task stays beside it."""
        file = self._file(trajectory.instance_id)
        if file.exists():
            file.rename(file.with_name(f"earlier-{uuid.uuid4().hex[:8]}.json"))
        atomic_write(file, json.dumps(trajectory.model_dump(), indent=1))

    def write_predictions(self) -> None:
        """Write a prediction for every trajectory here, so that runs on different tasks add up."""
        rows = {}
        for file in sorted(self.path.glob("*/*.traj.json")):
            trajectory = _read_trajectory(file)
            if trajectory:
                fields = trajectory.model_dump(include=_PREDICTION_FIELDS)
                rows[trajectory.instance_id] = {"model_name_or_path": self.name} | fields
        atomic_write(self.predictions, json.dumps(rows, indent=2) + "\n")

    def _file(self, instance_id: str) -> Path:
        name = quote(instance_id, safe="").replace("..", "%2E%2E")
        return self.path / name / f"{name}.traj.json"


def open_run(path: Path, model: str, strategy: Strategy) -> RunFolder:
    """Start a run in a folder, or go on with the one there. Another agent's run is refused."""
    file = path / "run.json"
    if not file.exists() and not (path / _PREDICTIONS).exists():
        new = _RunFile(id=uuid.uuid4().hex[:12], model=model, strategy=strategy)
        atomic_write(file, new.model_dump_json(indent=2))
    try:
        stored = _RunFile.model_validate_json(file.read_bytes())
    except (ValueError, FileNotFoundError):
        raise UsageError(f"{path} holds some other run. Name another --out.") from None
    name = agent_name(model, strategy)
    if stored.model != model or stored.strategy != strategy:
        other = agent_name(stored.model, stored.strategy)
        raise UsageError(f"{path} holds a run of {other}, not {name}. Name another --out.")
    return RunFolder(path, stored.id, name, strategy)


def _read_trajectory(file: Path) -> Trajectory | None:
    try:
        return Trajectory.model_validate(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None
