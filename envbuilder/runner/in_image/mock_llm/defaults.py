"""What the mock model server answers where a test has scripted nothing."""

from __future__ import annotations

import hashlib
import json
from typing import Any

TEXT = "OK"
_PLAIN = {"string": TEXT, "integer": 0, "number": 0, "boolean": False, "array": []}


def unscripted_text(request: dict[str, Any]) -> str:
    """Return "OK", or the plainest JSON of the form that an OpenAI request asks for."""
    form = request.get("response_format") or (request.get("text") or {}).get("format") or {}
    if form.get("type") not in ("json_object", "json_schema"):
        return TEXT
    schema = form.get("json_schema", form).get("schema") or {"type": "object"}
    return json.dumps(_example(schema, schema.get("$defs", {})))


def _example(schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """Return the plainest value that fits a JSON schema."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        # A type may hold itself, so each is expanded only once.
        return _example(definitions.get(name, {}), {**definitions, name: {}})
    if "anyOf" in schema:
        return _example(schema["anyOf"][-1], definitions)
    if "enum" in schema or "const" in schema:
        return schema.get("const", schema.get("enum", [None])[0])
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return {name: _example(part, definitions) for name, part in properties.items()}
    return _PLAIN.get(str(schema.get("type")))


def embedding_of(text: Any, size: int) -> list[float]:
    """Return a vector of length one, which is the same for the same text and means nothing."""
    raw = [byte - 127.5 for byte in hashlib.shake_128(json.dumps(text).encode()).digest(size)]
    length = sum(value * value for value in raw) ** 0.5
    return [value / length for value in raw]
