"""Reading a file of predictions, in any of SWE-bench's layouts."""

import json
import re
from pathlib import Path
from statistics import mode

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from bugquarry.errors import InputError
from bugquarry.records import Prediction
from bugquarry.tables import MAX_MEGABYTES, Row, read_rows
from bugquarry.text import printable, shorten, storable
from bugquarry.user_files import read_bytes

REQUIRED = ("instance_id", "model_patch")
_MODEL = "model_name_or_path"
_MAX_NAME_CHARACTERS = 200


class _Spending(BaseModel, allow_inf_nan=False):
    cost_usd: float | None = Field(None, ge=0, validation_alias=AliasChoices("cost_usd", "cost"))
    input_tokens: int | None = Field(None, ge=0, lt=1 << 50)
    output_tokens: int | None = Field(None, ge=0, lt=1 << 50)


class _UnusableRow(Exception):
    """The message says why."""


def read_predictions(path: Path, known: list[str]) -> tuple[list[Prediction], list[str]]:
    """Return the predictions for the known tasks, and a message for each faulty row."""
    rows = read_rows(path, REQUIRED, key="instance_id", optional=[_MODEL])
    if any(row.names for row in rows) and not any("model_patch" in row.names for row in rows):
        raise InputError(f"{path} has no model_patch in any row. Put each patch under that name.")
    ids = {name.lower(): name for name in known} | {name: name for name in known}
    default_model = _commonest_model(rows, path)

    predictions: dict[str, Prediction] = {}
    places: dict[str, str] = {}
    problems = []
    for row in rows:
        where = f"{path}, {row.place}"
        try:
            name = _task_of(row, ids)
        except _UnusableRow as fault:
            problems.append(f"{where} is left out: {fault}.")
            continue
        if name in predictions:
            problems.append(
                f"{where} repeats {name}, and is graded in place of {places[name]}. "
                "Give each model and each sample a file of its own."
            )
        if "model_patch" not in row.names:
            problems.append(f"{where} has no model_patch, and is graded as empty.")
        try:
            spending = _Spending.model_validate(_spending_in_trajectory(path, name) | row.fields)
        except ValidationError as error:
            spending = _Spending()
            field = error.errors()[0]["loc"][0]
            problems.append(f"{where} is graded without costs: {field} is no amount.")
        places[name] = row.place
        predictions[name] = Prediction(
            instance_id=name,
            model=_model_name(row.fields.get(_MODEL, default_model)),
            patch=_text(row.fields.get("model_patch", "")),
            **dict(spending),
        )

    if not predictions:
        cause = problems[0] if problems else "It is empty."
        raise InputError(f"{path} has no prediction for these tasks. {cause}")
    return list(predictions.values()), problems


def _commonest_model(rows: list[Row], path: Path) -> str:
    models = [str(row.fields[_MODEL]) for row in rows if _MODEL in row.fields]
    if not models:
        return path.stem
    return mode(models)


def _task_of(row: Row, ids: dict[str, str]) -> str:
    """Return the id of the task that a row is for. Raise `_UnusableRow` if it cannot be graded."""
    if row.problem:
        raise _UnusableRow(row.problem)
    given = _text(row.fields.get("instance_id", "")).strip()
    if not given:
        raise _UnusableRow("it has no instance_id")
    name = ids.get(given) or ids.get(given.lower())
    if not name:
        raise _UnusableRow(f"no task is called {shorten(given, _MAX_NAME_CHARACTERS)}")
    if not isinstance(row.fields.get("model_patch", ""), str):
        raise _UnusableRow(f"the model_patch of {name} is not text")
    return name


def _model_name(value: object) -> str:
    words = printable(_text(value)).split()
    return " ".join(words)[:_MAX_NAME_CHARACTERS]


def _text(value: object) -> str:
    return storable(str(value))


def _spending_in_trajectory(predictions: Path, name: str) -> dict[str, object]:
    """Return the cost and tokens that mini-swe-agent recorded beside its predictions, if it did."""
    file = predictions.parent / name / f"{name}.traj.json"
    try:
        if not re.fullmatch(r"\w[\w.-]*", name) or not file.is_file():
            return {}
        trajectory = json.loads(read_bytes(file, MAX_MEGABYTES))
        replies = [message.get("extra", {}).get("response") for message in trajectory["messages"]]
        usages = [reply["usage"] for reply in replies if isinstance(reply, dict)]
        return {
            "cost": trajectory["info"]["model_stats"]["instance_cost"],
            "input_tokens": sum(usage.get("prompt_tokens", 0) for usage in usages) or None,
            "output_tokens": sum(usage.get("completion_tokens", 0) for usage in usages) or None,
        }
    except (InputError, OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
