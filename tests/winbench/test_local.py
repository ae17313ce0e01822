"""A model on this machine: its replies, its adapter and its training."""

import contextvars
from importlib.util import find_spec

import pytest

from bugquarry.errors import Paused, UsageError
from bugquarry.progress import ProgressReporter, reporter

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("trl"), reason="it needs bugquarry[tune]"),
]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Write a long story about a crab.", "Hello!", "Name three fruits, and no more."]
CHAT = [{"role": "user", "content": "Hello!"}, {"role": "assistant", "content": "Hi."}]


def alone(local, prompt, tokens):
    chat = [{"role": "user", "content": prompt}]
    given = local.tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    ).to(local.model.device)
    made = local.model.generate(**given, max_new_tokens=tokens, do_sample=False)
    return local.tokenizer.decode(made[0, given["input_ids"].shape[1] :], skip_special_tokens=True)


def test_a_reply_is_the_same_in_a_batch_that_shrinks_as_alone():
    from winbench.local import LocalModel

    local = LocalModel(MODEL)
    written = list(local.write(PROMPTS, 0, 50, seed=0))
    one_by_one = [alone(local, prompt, 50) for prompt in PROMPTS]
    assert [text for _, text, _ in sorted(written)] == one_by_one
    wholes = {place: whole for place, _, whole in written}
    assert wholes[1] and not wholes[0] and written[0][0] != 0


def test_an_adapter_that_is_cut_short_or_for_other_layers_is_refused(tmp_path):
    from winbench.local import LocalModel, train

    train(MODEL, [CHAT], 1, tmp_path)
    LocalModel(MODEL, tmp_path)
    weights = tmp_path / "adapter_model.safetensors"
    whole = weights.read_bytes()
    for damaged in (whole[:100_000], whole.replace(b".layers.", b".blocks.")):
        weights.write_bytes(damaged)
        with pytest.raises(UsageError, match="is damaged, or is no adapter"):
            LocalModel(MODEL, tmp_path)


def test_training_stops_when_it_is_interrupted(tmp_path):
    from winbench.local import train

    context, interrupted = contextvars.copy_context(), ProgressReporter()
    context.run(reporter.set, interrupted)
    interrupted.draining.set()
    with pytest.raises(Paused):
        context.run(train, MODEL, [CHAT], 3, tmp_path)
    assert not list(tmp_path.glob("*.safetensors"))
