"""A model on this machine, and LoRA training. This needs the `tune` extra."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import peft
import torch
import transformers
import trl
from safetensors import SafetensorError

from bugquarry.errors import Paused, UsageError
from bugquarry.progress import reporter

SEED = 0
_ROUND_TOKENS = 16
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
datasets.disable_progress_bars()


class Training(NamedTuple):
    """How a training went."""

    device: str
    losses: list[float]
    """The mean of each epoch."""


def device() -> str:
    """Return the name of the device on which torch is to run."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def _load(name: str) -> tuple[Any, Any]:
    use_bfloat16 = device() == "cuda" and torch.cuda.is_bf16_supported()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16 if use_bfloat16 else torch.float32
        )
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f"{name} cannot be loaded ({cause}). Check its name, or its folder."
        ) from None
    if not tokenizer.chat_template:
        raise UsageError(f"{name} has no chat template. Name an instruction-tuned model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to(device()), tokenizer


def _with_adapter(model: Any, name: str, adapter: Path) -> Any:
    try:
        tuned = peft.PeftModel.from_pretrained(model, adapter, strict_adapter_check="error")
    except (OSError, ValueError, RuntimeError, SafetensorError):
        raise UsageError(
            f"{adapter} is damaged, or is no adapter for {name}. "
            "Its adapter_config.json names its model."
        ) from None
    return tuned.merge_and_unload()


class LocalModel:
    """A chat model that is loaded into this process."""

    def __init__(self, name: str, adapter: Path | None = None) -> None:
        self.model, self.tokenizer = _load(name)
        if adapter:
            self.model = _with_adapter(self.model, name, adapter)
        self.tokenizer.padding_side = "left"
        config = self.model.generation_config
        config.update(use_cache=True, cache_implementation=None, num_beams=1)
        stops = config.eos_token_id
        if not isinstance(stops, list):
            stops = [stops]
        stops = [*stops, self.tokenizer.eos_token_id]
        self.stops = [stop for stop in stops if stop is not None]

    def write(
        self, prompts: Sequence[str], temperature: float, tokens: int, seed: int
    ) -> Iterator[tuple[int, str, bool]]:
        """Yield each prompt's index, its reply, and whether that reached its end.

        Finished replies leave the batch after each round. Otherwise one that repeats itself to
        the limit would make all the others cost as much.
        """
        inputs = self.tokenizer.apply_chat_template(
            [[{"role": "user", "content": prompt}] for prompt in prompts],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device)
        torch.manual_seed(seed)
        sampling = {"temperature": temperature, "top_p": 0.95} if temperature else {}
        rows = inputs["input_ids"]
        mask = inputs["attention_mask"]
        cache = None
        indexes = list(range(len(prompts)))
        start = rows.shape[1]
        while indexes and not reporter.get().draining.is_set():
            generated = self.model.generate(
                input_ids=rows,
                attention_mask=torch.nn.functional.pad(
                    mask[indexes], (0, rows.shape[1] - start), value=1
                ),
                cache=cache,
                max_new_tokens=min(_ROUND_TOKENS, start + tokens - rows.shape[1]),
                eos_token_id=self.stops,
                do_sample=bool(temperature),
                return_dict_in_generate=True,
                **sampling,
            )
            unfinished = []
            for row, reply in enumerate(generated.sequences[:, start:].tolist()):
                whole = any(stop in reply for stop in self.stops)
                if whole or len(reply) >= tokens:
                    text = self.tokenizer.decode(reply, skip_special_tokens=True)
                    yield indexes[row], text, whole
                else:
                    unfinished.append(row)
            rows = generated.sequences[unfinished]
            indexes = [indexes[row] for row in unfinished]
            cache = generated.cache
            if cache is not None:
                cache.reorder_cache(torch.tensor(unfinished, dtype=torch.long))


def train(name: str, chats: Sequence[list[Any]], epochs: int, adapter: Path) -> Training:
    """Train a LoRA adapter on the chats' replies alone, and save it in `adapter`."""
    transformers.set_seed(SEED)
    model, tokenizer = _load(name)
    losses: list[float] = []

    class EpochReporter(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, *_: Any, **__: Any) -> None:
            if reporter.get().draining.is_set():
                raise Paused("Training was interrupted. The same command starts it again.")

        def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
            if "loss" in logs:
                losses.append(round(float(logs["loss"]), 4))
                reporter.get().say(f"Epoch {len(losses)} of {epochs}: loss {losses[-1]}")

    trainer = trl.SFTTrainer(
        model=model,
        processing_class=tokenizer,
        train_dataset=datasets.Dataset.from_list(
            [{"prompt": chat[:-1], "completion": chat[-1:]} for chat in chats]
        ),
        peft_config=peft.LoraConfig(
            r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"
        ),
        args=trl.SFTConfig(
            output_dir=str(adapter),
            num_train_epochs=epochs,
            learning_rate=5e-4,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=2,
            activation_checkpointing=device() == "cuda",
            max_length=4096,
            bf16=model.dtype == torch.bfloat16,
            use_cpu=device() == "cpu",
            logging_strategy="epoch",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=SEED,
        ),
        callbacks=[EpochReporter()],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.model.save_pretrained(adapter)
    return Training(device(), losses)
