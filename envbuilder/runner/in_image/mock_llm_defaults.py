"""What the stand-in provider answers where a test has scripted nothing."""

from __future__ import annotations

import hashlib
import json
from typing import Any

TEXT = "OK"
_PLAIN = {"string": TEXT, "integer": 0, "number": 0, "boolean": False, "array": []}


def unscripted_text(body: dict[str, Any]) -> str:
    """JSON of the form that an OpenAI request asks for, if it asks."""
    form = body.get("response_format") or (body.get("text") or {}).get("format") or {}
    if form.get("type") not in ("json_object", "json_schema"):
        return TEXT
    schema = form.get("json_schema", form).get("schema") or {"type": "object"}
    return json.dumps(_example(schema, schema.get("$defs", {})))


def _example(schema: dict[str, Any], named: dict[str, Any]) -> Any:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _example(named.get(name, {}), {**named, name: {}})  # A type may hold itself.
    if "anyOf" in schema:
        return _example(schema["anyOf"][-1], named)
    if "enum" in schema or "const" in schema:
        return schema.get("const", schema.get("enum", [None])[0])
    if schema.get("type") == "object":
        return {name: _example(each, named) for name, each in schema.get("properties", {}).items()}
    return _PLAIN.get(str(schema.get("type")))


def vector(text: Any, size: int) -> list[float]:
    """Of length one, and the same for the same text."""
    raw = [byte - 127.5 for byte in hashlib.shake_128(json.dumps(text).encode()).digest(size)]
    length = sum(value * value for value in raw) ** 0.5
    return [value / length for value in raw]
