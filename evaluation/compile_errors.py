"""The error codes of a patch that does not compile, for the languages that can read them."""

from envbuilder.languages.protocols import ReadsCompileErrors
from envbuilder.languages.registry import languages
from envbuilder.runner.report import TestReport

NO_CODE = "no code"
OTHER = "other"


def codes_in(report: TestReport) -> list[str]:
    """Return the codes of the targets that did not compile. A syntax error has `NO_CODE`."""
    errors = report.collection_errors.values()
    messages = [error.message for error in errors if error.kind == "compile"]
    if not messages:
        return []
    codes: set[str] = set()
    for reader in _readers():
        codes.update(reader.compile_error_codes("\n".join(messages)))
    return sorted(codes) or [NO_CODE]


def group_of(code: str) -> str:
    """Return the kind of error that a code stands for."""
    for reader in _readers():
        group = reader.compile_error_group(code)
        if group:
            return group
    return OTHER


def _readers() -> list[ReadsCompileErrors]:
    return [language for language in languages() if isinstance(language, ReadsCompileErrors)]
