"""Replies from a model on this machine."""

import pytest

transformers = pytest.importorskip("transformers", reason="it needs bugquarry[tune]")
pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Write a long story about a crab.", "Hello!", "Name three fruits, and no more."]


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
    assert [text for _, text, _ in sorted(written)] == [alone(local, it, 50) for it in PROMPTS]
    wholes = {place: whole for place, _, whole in written}
    assert wholes[1] and not wholes[0] and written[0][0] != 0
