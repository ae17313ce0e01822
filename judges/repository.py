"""Is this repository an agentic system?"""

import re

from bugquarry.records import Profile
from judges.judge import Question, Verdict, yes_or_no

_PARTS = {
    "prompts": r"prompt",
    "memory": r"memory|context|history|session",
    "tools": r"tool|action|skill|plugin",
    "a control loop": r"agent|workflow|orchestr|planner|executor|runner",
}
_LEARNING_MATERIAL = re.compile(
    r"(?i)\b(awesome|tutorials?|cookbook|course|lessons?|examples|curated list|for beginners)\b"
)


class Agentic(Verdict):
    is_agentic: bool

    def answers(self) -> dict[str, str]:
        return {"agentic": yes_or_no(self.is_agentic)}


def _rule(profile: Profile) -> Agentic:
    """Say yes if it imports a model's SDK, and its files suggest two parts of a harness."""
    keyword = _LEARNING_MATERIAL.search(f"{profile.repo} {profile.description}")
    if keyword:
        return Agentic(reason=f'it describes itself with "{keyword[0]}"', is_agentic=False)
    if not profile.providers:
        return Agentic(reason="its code imports no model SDK", is_agentic=False)
    paths = "\n".join(path for path in profile.paths if not re.search("test|example|doc", path))
    parts = [part for part, pattern in _PARTS.items() if re.search(pattern, paths, re.IGNORECASE)]
    shown = ", ".join(parts) or "no part of a harness"
    reason = f"it imports {', '.join(profile.providers[:3])}, and its files suggest {shown}"
    if len(parts) < 2:
        lacking = ", ".join(part for part in _PARTS if part not in parts)
        return Agentic(reason=f"{reason}; it needs more of: {lacking}", is_agentic=False)
    if "agent" not in f"{paths} {profile.readme}".lower():
        return Agentic(
            reason=f'{reason}, but no file name or README says "agent"', is_agentic=False
        )
    return Agentic(reason=reason, is_agentic=True)


REPOSITORY = Question("repository", Agentic, ("agentic",), _rule)
