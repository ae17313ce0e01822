"""A task's strength: the share of partial and mutated fixes that its tests reject."""

import random
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from bugquarry.edits import Edit, Hunk
from bugquarry.text import counted, shorten
from envbuilder.languages.protocols import Language, ReadsSymbols, VariesCode
from envbuilder.languages.variation import Mutation, replaced
from verifier.audit.proved_task import ProvedTask
from verifier.audit.variants import VariantRunner
from verifier.triage.splitting import variant_patch

MAX_VARIANTS = 8
"""The most that count towards one task's strength."""
MAX_RUN = 14
"""The most that are run, as some turn out not to build."""


class Variant(NamedTuple):
    """A wrong fix, which differs from the real one in one place."""

    description: str
    edit: Edit
    change: Hunk | Mutation

    @property
    def is_crude(self) -> bool:
        return isinstance(self.change, Mutation) and self.change.is_crude

    @property
    def text(self) -> str:
        if isinstance(self.change, Hunk):
            return self.edit.undoing(self.change)
        return replaced(self.edit.after, [(self.change.span, self.change.replacement)])


class Survivor(NamedTuple):
    """A variant that resolves the task."""

    description: str
    """It can follow the words "the fix"."""
    patch: str


class Strength(NamedTuple):
    tried: int
    """How many variants built and ran."""
    survivors: list[Survivor]

    @property
    def share(self) -> float | None:
        if not self.tried:
            return None
        return round(1 - len(self.survivors) / self.tried, 2)

    def describe(self) -> str:
        rejected = self.tried - len(self.survivors)
        lines = [f"The tests reject {rejected} of {counted(self.tried, 'variant')}."]
        lines += [f"They accept the fix {each.description}." for each in self.survivors]
        return "\n".join(lines)


def measure_strength(proved: ProvedTask, runner: VariantRunner) -> Strength:
    """Run variants in a random but repeatable order, until there are enough or no budget."""
    tried = 0
    survivors = []
    for variant in islice(variants_of(proved), MAX_RUN):
        if runner.budget.is_spent or tried == MAX_VARIANTS:
            break
        patch = variant_patch(proved.fix.split, {variant.edit.path: variant.text})
        verdict = runner.judge(patch, f"variant: {variant.description}")
        tried += verdict.builds and not (variant.is_crude and verdict.failed)
        if not verdict.failed:
            survivors.append(Survivor(variant.description, patch))
    return Strength(tried, survivors)


def variants_of(proved: ProvedTask) -> Iterator[Variant]:
    """Yield partial fixes and mutated ones by turns, the crude ones last. None comes twice."""
    language = proved.fix.language
    edits = [edit for edit in proved.edits if _changes_behaviour(edit, language)]
    partial = [_partial_fix(edit, hunk) for edit in edits for hunk in edit.hunks]
    mutated: list[Variant] = []
    if isinstance(language, VariesCode):
        for edit in edits:
            if language.owns(edit.path):
                mutated += _mutated_fixes(edit, language)
    shuffler = random.Random(proved.task.instance_id)
    shuffler.shuffle(partial)
    shuffler.shuffle(mutated)
    seen = {(edit.path, _squeezed(edit.after)) for edit in edits}
    if len(edits) == 1:
        seen.add((edits[0].path, _squeezed(edits[0].before)))
    by_turns = filter(None, chain.from_iterable(zip_longest(partial, mutated)))
    for variant in sorted(by_turns, key=lambda each: each.is_crude):
        program = (variant.edit.path, _squeezed(variant.text))
        is_mutation = isinstance(variant.change, Mutation)
        if program not in seen and (is_mutation or _is_a_part(variant, edits, proved)):
            yield variant
        seen.add(program)


def _changes_behaviour(edit: Edit, language: Language) -> bool:
    parts = edit.path.split("/")
    is_for_a_tool = parts[-1].startswith(".")
    if "examples" in parts or is_for_a_tool:
        return False
    if isinstance(language, VariesCode) and language.manifests.search(edit.path):
        return False
    return not _behave_alike(edit.before, edit.after, edit.path, language)


def _behave_alike(one: str, other: str, path: str, language: Language) -> bool:
    if not language.owns(path):
        return one == other
    if isinstance(language, VariesCode):
        return language.same_behaviour(one, other)
    return language.same_program(one, other, docs=False)


def _partial_fix(edit: Edit, hunk: Hunk) -> Variant:
    return Variant(f"without the change at {edit.path}:{hunk.new.start + 1}", edit, hunk)


def _mutated_fixes(edit: Edit, language: VariesCode) -> Iterator[Variant]:
    """Yield the mutations of code that the fix wrote, and did not merely move or keep."""
    removed = edit.removed
    old = {
        _squeezed(each.original)
        for each in language.mutations(edit.before)
        if not removed.isdisjoint(each.span.lines)
    }
    added = edit.added
    for mutation in language.mutations(edit.after):
        if added.issuperset(mutation.span.lines) and _squeezed(mutation.original) not in old:
            place = f"{edit.path}:{mutation.span.lines.start + 1}"
            original = _shown(mutation.original)
            description = f"without {original} at {place}"
            if mutation.replacement not in ("", "pass"):
                description = f"with {_shown(mutation.replacement)} for {original} at {place}"
            yield Variant(description, edit, mutation)


def _is_a_part(variant: Variant, edits: list[Edit], proved: ProvedTask) -> bool:
    """Return whether undoing a hunk leaves some of the fix, not all of it, and every name."""
    language = proved.fix.language
    edit = variant.edit
    text = variant.text
    if _behave_alike(text, edit.after, edit.path, language):
        return False
    if len(edits) == 1 and _behave_alike(text, edit.before, edit.path, language):
        return False
    if not language.owns(edit.path) or not isinstance(language, ReadsSymbols):
        return True
    tree = proved.fix.split.change.fix
    defined = {each.name for each in language.definitions(tree, edit.path, edit.after)}
    return defined <= {each.name for each in language.definitions(tree, edit.path, text)}


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _shown(code: str) -> str:
    return "`" + " ".join(shorten(code, 80).split()) + "`"
