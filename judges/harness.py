"""Is this a fix to an agent's harness? The labels are AgentBug-Smith's taxonomy."""

import re
from typing import Literal, TypeVar

from judges.evidence import FixEvidence
from judges.judge import Question, Verdict, yes_or_no

Category = Literal["provider", "tools", "memory", "model_operation", "workflow", "utility"]
Component = Literal["tools", "context", "orchestration", "observability", "governance", "none"]
Label = TypeVar("Label")

_CATEGORIES: dict[Category, str] = {
    "provider": r"openai|anthropic|azure|gemini|ollama|litellm|bedrock|dashscope|provider|gpt-?\d",
    "tools": r"tool|mcp|function.call",
    "memory": r"memory|knowledge|embedd|vector|retriev|\brag\b",
    "model_operation": r"llm|prompt|token|context.(length|window)|api.key|formatter|pars(e|ing)",
    "workflow": r"agent|flow|orchestr|pipeline|\bsteps?\b|\bloop|\bhangs?\b|delegat",
}
_COMPONENTS: dict[Component, str] = {
    "tools": r"tool|mcp|function.call|pars(e|ing)",
    "context": r"memory|knowledge|context|prompt|history|message|embedd",
    "orchestration": r"flow|orchestr|pipeline|\bsteps?\b|\bloop|delegat|executor|retry|llm",
    "observability": r"trac(e|ing)|telemetry|callback|sandbox|workspace|usage",
    "governance": r"guardrail|permission|approv|policy|budget",
}
_UTILITY_PATH = re.compile(
    r"(?i)(^|[/_.])(cli|ui|gui|web|webui|studio|frontend|static|examples?|scripts?|log(s|ger|ging)?"
    r"|print(er)?|console|version|setup|pyproject|requirements|makefile|dockerfile)([/_.]|$)"
    r"|\.(md|rst|lock|css|html)$"
)
_TITLE_WEIGHT = 3


class Harness(Verdict):
    category: Category
    component: Component
    is_harness_bug: bool

    def answers(self) -> dict[str, str]:
        return {"harness": yes_or_no(self.is_harness_bug and self.category != "utility")}


def _rule(case: FixEvidence) -> Harness:
    """Label the fix by the keywords in its title, its paths, its issue and its changed lines."""
    paths = [path for path in case.paths if not _UTILITY_PATH.search(path)]
    changed = "\n".join(case.changed_lines("+") + case.changed_lines("-"))
    # The project's own name, in every path and in its issues, says nothing of one fix.
    name = re.compile(re.escape(case.repo.partition("/")[2]), re.IGNORECASE)
    head = name.sub("", " ".join([case.title, *paths]))
    body = name.sub("", case.statement + changed)
    category = _best_label(_CATEGORIES, head, body)
    about_models = re.search(
        rf"(?i)agent|llm|prompt|tool.call|\bmodel\b|{_CATEGORIES['provider']}",
        f"{case.repo} {case.statement} {case.patch}",
    )
    if not (paths and category and about_models):
        reason = "it names no model, tool, memory or workflow of an agent"
        if not paths:
            reason = "it changes only a user interface, logging, examples or packaging"
        return Harness(reason=reason, category="utility", component="none", is_harness_bug=False)
    return Harness(
        reason=f"its words point to {category}",
        category=category,
        component=_best_label(_COMPONENTS, head, body) or "none",
        is_harness_bug=True,
    )


def _best_label(keywords: dict[Label, str], head: str, body: str) -> Label | None:
    """Return the label whose keywords match most, if any do. A match in `head` counts more."""

    def score(label: Label) -> int:
        in_head = re.findall(keywords[label], head.lower())
        in_body = re.findall(keywords[label], body.lower())
        return _TITLE_WEIGHT * len(in_head) + min(len(in_body), _TITLE_WEIGHT)

    best = max(keywords, key=score)
    return best if score(best) else None


HARNESS = Question("harness", Harness, ("harness",), _rule)
