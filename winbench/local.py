"""A model on this machine, and LoRA training. This needs the `tune` extra."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import datasets
import peft
import torch
import transformers
import trl

from bugquarry.errors import UsageError
from bugquarry.progress import watcher

SEED = 0
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
datasets.disable_progress_bars()


class Training(NamedTuple):
    device: str
    losses: list[float]
    """The mean of each epoch."""


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _load(name: str) -> tuple[Any, Any]:
    halved = device() == "cuda" and torch.cuda.is_bf16_supported()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16 if halved else torch.float32
        )
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f"{name} cannot be loaded ({cause}). Name a model or its folder."
        ) from None
    if not tokenizer.chat_template:
        raise UsageError(f"{name} has no chat template. Name an instruction-tuned model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to(device()), tokenizer


class LocalModel:
    def __init__(self, name: str, adapter: Path | None = None) -> None:
        self.model, self.tokenizer = _load(name)
        if adapter:
            try:
                self.model = peft.PeftModel.from_pretrained(self.model, adapter).merge_and_unload()
            except (OSError, ValueError, RuntimeError):
                raise UsageError(f"{adapter} is no adapter for {name}. Check both.") from None
        self.tokenizer.padding_side = "left"

    def write(
        self, prompts: Sequence[str], temperature: float, tokens: int, seed: int
    ) -> list[tuple[str, bool]]:
        """Each reply, and whether it reached its end."""
        given = self.tokenizer.apply_chat_template(
            [[{"role": "user", "content": prompt}] for prompt in prompts],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device)
        torch.manual_seed(seed)
        drawing = {"temperature": temperature, "top_p": 0.95} if temperature else {}
        made = self.model.generate(
            **given, max_new_tokens=tokens, do_sample=bool(temperature), **drawing
        )
        new = made[:, given["input_ids"].shape[1] :]
        texts = self.tokenizer.batch_decode(new, skip_special_tokens=True)
        ended = (last in self.tokenizer.all_special_ids for last in new[:, -1].tolist())
        return list(zip(texts, ended, strict=True))


def train(name: str, chats: Sequence[list[Any]], epochs: int, adapter: Path) -> Training:
    """The loss is on the replies alone. The adapter appears whole, or not at all."""
    transformers.set_seed(SEED)
    model, tokenizer = _load(name)
    aside = adapter.with_name(f".{adapter.name}")
    losses: list[float] = []

    class Reporter(transformers.TrainerCallback):  # type: ignore[misc]
        def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
            if "loss" in logs:
                losses.append(round(float(logs["loss"]), 4))
                watcher.get().say(f"Epoch {len(losses)} of {epochs}: loss {losses[-1]}")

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
            output_dir=str(aside),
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
        callbacks=[Reporter()],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.model.save_pretrained(aside)
    shutil.rmtree(adapter, ignore_errors=True)
    aside.rename(adapter)
    return Training(device(), losses)
