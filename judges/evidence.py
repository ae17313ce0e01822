"""What the judges see of a fix."""

from typing import NamedTuple


class Case(NamedTuple):
    repo: str
    statement: str
    patch: str
    """Without its tests."""
    paths: list[str]

    @property
    def title(self) -> str:
        return self.statement.strip().partition("\n")[0]

    def lines(self, sign: str) -> list[str]:
        """Those that the patch adds (`+`) or removes (`-`)."""
        lines = self.patch.split("\n")
        return [line[1:] for line in lines if line[:1] == sign and line[:4] != f"{sign * 3} "]
