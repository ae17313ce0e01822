"""What the judges see of a fix."""

from typing import NamedTuple


class FixEvidence(NamedTuple):
    """An issue and its fix."""

    repo: str
    statement: str
    patch: str
    """The fix, without its tests."""
    paths: list[str]

    @property
    def title(self) -> str:
        return self.statement.strip().partition("\n")[0]

    def changed_lines(self, sign: str) -> list[str]:
        """Return the lines that the patch adds (`+`) or removes (`-`)."""
        lines = self.patch.split("\n")
        header = f"{sign * 3} "
        return [line[1:] for line in lines if line.startswith(sign) and not line.startswith(header)]
