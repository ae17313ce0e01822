"""The judges against llama.cpp's server. So small a model proves the wiring, not the prompts."""

import json
import subprocess
from pathlib import Path

import pytest

from bugquarry.model.client import Model
from bugquarry.records import Profile
from bugquarry.settings import Settings
from judges.evidence import Case
from judges.harness import HARNESS
from judges.kind import KIND
from judges.panel import Panel
from judges.repository import REPOSITORY
from judges.statement import STATEMENT
from tests.support import free_port, program
from tests.ui import answers, until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(folder, target):
    """The publisher's safetensors as llama.cpp reads them."""
    import gguf
    import numpy

    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, special = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if number in special else 1 for number in range(len(vocabulary))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    data = (folder / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            bfloats = numpy.frombuffer(data[start + first : start + last], numpy.uint16)
            weights = (bfloats.astype(numpy.uint32) << 16).view(numpy.float32)
            if count := heads.get(name.split(".")[-2]):  # The two lay rotary pairs out differently.
                weights = weights.reshape(count, 2, -1, entry["shape"][1]).swapaxes(1, 2)
            weights = weights.reshape(entry["shape"])
            weights = weights.astype(numpy.float16) if weights.ndim > 1 else weights
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def server(tmp_path):
    llama, hub = program("llama-server"), pytest.importorskip("huggingface_hub")
    folder = hub.snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    write_gguf(Path(folder), tmp_path / "model.gguf")
    port = free_port()
    options = ["--port", str(port), "--ctx-size", "2048", "--parallel", "1", "--threads", "1"]
    command = [llama, "--model", tmp_path / "model.gguf", "--seed", "1", "--temp", "0.3", *options]
    with subprocess.Popen(command) as process:
        try:
            until(lambda: process.poll() is not None or answers(f"http://127.0.0.1:{port}/health"))
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.mark.slow
def test_every_judge_gets_a_typed_verdict_from_a_real_server(server, tmp_path):
    calls = []
    settings = Settings(home=tmp_path, model=MODEL, openai_base_url=server, reply_tokens=300)
    panel = Panel(Model(settings, calls.append))
    case = Case("acme/kit", "The agent forgets its system prompt.", "-a[1:]\n+a\n", ["memory.py"])
    texts = {"repo": "acme/kit", "description": "An agent", "readme": "Hi.", "dependencies": ""}
    profile = Profile(**texts, paths=["agent.py"], providers=["openai"])
    asked = [(REPOSITORY, profile), (HARNESS, case), (KIND, case), (STATEMENT, case)]

    rulings = [panel.decide(question, evidence, "subject") for question, evidence in asked]
    print(*rulings, *calls, sep="\n")
    assert [type(ruling.verdict) for ruling in rulings] == [question.form for question, _ in asked]
    assert all(call.input_tokens > 100 and call.output_tokens > 5 for call in calls)

    paid = len(calls)
    assert [panel.decide(question, evidence, "subject") for question, evidence in asked] == rulings
    assert len(calls) == paid

    too_long = case._replace(statement="x, y; " * 3000)
    judgement = panel.decide(KIND, too_long, "subject").judgements["kind"]
    assert (judgement.answer, "refused the prompt" in judgement.reason) == (None, True)
