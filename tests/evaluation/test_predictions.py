import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bugquarry.errors import InputError
from evaluation.predictions import read_predictions

KNOWN = ["acme__Agent-1", "acme__Agent-2"]
LAYOUTS = {
    "lines": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "list": lambda rows: json.dumps(rows, indent=2),
    "keyed": lambda rows: "{%s}" % ",".join(f'"{r["instance_id"]}": {json.dumps(r)}' for r in rows),  # noqa: UP031
}


def row(name, patch="diff", **more):
    return {"instance_id": name, "model_name_or_path": "m", "model_patch": patch, **more}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "preds.json"


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text().filter(lambda text: text.strip() not in ("", "nan")),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_patch_survives_every_layout_and_editor(file, patch, layout, encoding, end):
    text = LAYOUTS[layout]([row(KNOWN[0], patch), row(KNOWN[1], None)])
    file.write_bytes(f"\n{text}\n".replace("\n", end).encode(encoding))
    found, problems = read_predictions(file, KNOWN)
    assert [(each.instance_id, each.patch) for each in found] == [(KNOWN[0], patch), (KNOWN[1], "")]
    assert problems == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_unknown_and_repeated_ids_are_named_and_the_rest_are_read(file, layout):
    rows = [row(KNOWN[0], "old"), row("nobody-9"), row(KNOWN[1].upper()), row(KNOWN[0], "new")]
    file.write_text(LAYOUTS[layout](rows))
    found, (unknown, repeated) = read_predictions(file, KNOWN)
    assert {each.instance_id: each.patch for each in found} == {KNOWN[0]: "new", KNOWN[1]: "diff"}
    assert "no task is called nobody-9" in unknown
    assert f"repeats {KNOWN[0]}" in repeated


def test_a_key_serves_as_the_id_and_the_files_name_as_the_models(file):
    file.write_text(json.dumps({KNOWN[0]: {"model_patch": "diff", "cost": "lots"}}))
    (found,), (problem,) = read_predictions(file, KNOWN)
    assert (found.instance_id, found.model, found.cost_usd) == (KNOWN[0], "preds", None)
    assert "cost is no amount" in problem


def test_a_row_that_lacks_a_field_is_named_or_takes_the_others_model(file):
    file.write_text(json.dumps([row(KNOWN[0]), {"instance_id": KNOWN[1], "patch": "diff"}]))
    found, (problem,) = read_predictions(file, KNOWN)
    assert [each.model for each in found] == ["m", "m"]
    assert "item 2 has no model_patch" in problem


def test_a_cut_off_file_has_one_fault_where_it_ends(file):
    file.write_text(LAYOUTS["list"]([row(name) for name in KNOWN])[:-9])
    (found,), (problem,) = read_predictions(file, KNOWN)
    assert found.instance_id == KNOWN[0]
    assert "line 10" in problem and "cut off" in problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "It is empty"),
        (json.dumps({"instance_id": KNOWN[0], "patch": "diff"}), "has no model_patch"),
        (json.dumps(row(KNOWN[0], ["diff"])), "is not text"),
        ('{"instance_id": ', "not valid JSON"),
    ],
)
def test_a_file_with_nothing_to_grade_is_refused_with_the_cause(file, text, cause):
    file.write_text(text)
    with pytest.raises(InputError, match=cause):
        read_predictions(file, KNOWN)
