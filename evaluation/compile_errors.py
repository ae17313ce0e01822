"""rustc's error codes, in the groups of Rust-SWE-bench's study and two more."""

import re

from envbuilder.runner.report import TestReport

NO_CODE = "no code"
_GROUPS = {
    "code organisation": "116 252 254 255 364 365 401 403 404 405 408 411 412 422 423 424 425 426"
    " 428 430 431 432 433 434 446 451 463 531 532 573 574 576 583 603 616 624 659 761",
    "types and traits": "004 023 026 027 034 038 046 049 050 053 054 057 061 063 069 107 117 118"
    " 119 121 185 186 191 195 199 200 201 204 207 210 220 221 223 271 275 276 277 282 283 284 308"
    " 317 369 368 391 392 407 437 438 559 560 592 599 600 604 605 606 608 609 610 614 615 618 631"
    " 782 790",
    "ownership and lifetimes": "106 261 309 310 373 381 382 384 495 499 502 503 505 506 507 508"
    " 509 515 521 594 596 597 621 623 716",
}


def codes_in(run: TestReport) -> list[str]:
    """Of the targets that did not compile. A syntax error has no code."""
    failures = [v.message for v in run.collection_errors.values() if v.kind == "compile"]
    named = r"error\[E\d{4}\]|(?:detailed explanations: |errors occurred: ).*"
    codes = re.findall(r"E\d{4}", " ".join(re.findall(named, "\n".join(failures))))
    return sorted(set(codes)) or ([NO_CODE] if failures else [])


def group_of(code: str) -> str:
    groups = (name for name, codes in _GROUPS.items() if code.removeprefix("E0") in codes.split())
    return next(groups, "other")
