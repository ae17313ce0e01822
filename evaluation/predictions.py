"""A file of predictions, in any of SWE-bench's layouts."""

import json
import re
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from bugquarry.errors import InputError
from bugquarry.records import Prediction
from bugquarry.tables import MAX_MEGABYTES, Row, read_rows
from bugquarry.text import printable, shorten, storable
from bugquarry.user_files import read_bytes

REQUIRED = ("instance_id", "model_patch")
_MODEL = "model_name_or_path"


class _Spending(BaseModel, allow_inf_nan=False):
    cost_usd: float | None = Field(None, ge=0, validation_alias=AliasChoices("cost_usd", "cost"))
    input_tokens: int | None = Field(None, ge=0, lt=1 << 50)
    output_tokens: int | None = Field(None, ge=0, lt=1 << 50)


def read_predictions(path: Path, known: list[str]) -> tuple[list[Prediction], list[str]]:
    """Those for the known tasks, and a message for each row that cannot be used as it is."""
    ids = {name.lower(): name for name in known} | {name: name for name in known}
    found: dict[str, tuple[str, Prediction]] = {}
    problems = []
    rows = read_rows(path, REQUIRED, key="instance_id", optional=[_MODEL])
    if any(row.names for row in rows) and not any("model_patch" in row.names for row in rows):
        raise InputError(f"{path} has no model_patch in any row. Put each patch under that name.")
    models = [row.fields[_MODEL] for row in rows if _MODEL in row.fields]
    usual = mode(map(str, models)) if models else path.stem
    for row in rows:
        given = _text(row.fields.get("instance_id", "")).strip()
        name = ids.get(given) or ids.get(given.lower(), "")
        if fault := _fault(row, given, name):
            problems.append(f"{path}, {row.place} is left out: {fault}.")
            continue
        if name in found:
            problems.append(
                f"{path}, {row.place} repeats {name}, and is graded in place of {found[name][0]}. "
                "Give each model and each sample a file of its own."
            )
        if "model_patch" not in row.names:
            problems.append(f"{path}, {row.place} has no model_patch, and is graded as empty.")
        try:
            spending = _Spending.model_validate(_trajectory(path, name) | row.fields)
        except ValidationError as error:
            spending, field = _Spending(), error.errors()[0]["loc"][0]
            problems.append(f"{path}, {row.place} is graded without costs: {field} is no amount.")
        model = " ".join(printable(_text(row.fields.get(_MODEL, usual))).split())
        patch = _text(row.fields.get("model_patch", ""))
        prediction = Prediction(instance_id=name, model=model[:200], patch=patch, **dict(spending))
        found[name] = row.place, prediction
    if not found:
        first = problems[0] if problems else "It is empty."
        raise InputError(f"{path} has no prediction for these tasks. {first}")
    return [prediction for _, prediction in found.values()], problems


def _fault(row: Row, given: str, name: str) -> str | None:
    if row.problem:
        return row.problem
    if not given:
        return "it has no instance_id"
    if not name:
        return f"no task is called {shorten(given, 200)}"
    if not isinstance(row.fields.get("model_patch", ""), str):
        return f"the model_patch of {name} is not text"
    return None


def _text(value: Any) -> str:
    return storable(str(value))


def _trajectory(predictions: Path, name: str) -> dict[str, Any]:
    """What mini-swe-agent has recorded of its spending, beside its predictions."""
    file = predictions.parent / name / f"{name}.traj.json"
    with suppress(InputError, OSError, ValueError, LookupError, TypeError, AttributeError):
        if re.fullmatch(r"\w[\w.-]*", name) and file.is_file():
            story = json.loads(read_bytes(file, MAX_MEGABYTES))
            replies = (message.get("extra", {}).get("response") for message in story["messages"])
            usages = [reply["usage"] for reply in replies if isinstance(reply, dict)]
            return {
                "cost": story["info"]["model_stats"]["instance_cost"],
                "input_tokens": sum(usage.get("prompt_tokens", 0) for usage in usages) or None,
                "output_tokens": sum(usage.get("completion_tokens", 0) for usage in usages) or None,
            }
    return {}
