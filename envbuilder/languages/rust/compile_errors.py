"""rustc's error codes, in the groups of Rust-SWE-bench's study and two more."""

import re

_LINE_WITH_CODES = re.compile(r"error\[E\d{4}\]|(?:detailed explanations: |errors occurred: ).*")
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
"""The codes of each group, without their leading `E0`."""


def codes_in(output: str) -> list[str]:
    """Return the error codes in rustc's output. A syntax error has none."""
    return re.findall(r"E\d{4}", " ".join(_LINE_WITH_CODES.findall(output)))


def group_of(code: str) -> str | None:
    """Return the group of a code such as `E0308`, or None if it is in none."""
    for group, numbers in _GROUPS.items():
        if code.removeprefix("E0") in numbers.split():
            return group
    return None
