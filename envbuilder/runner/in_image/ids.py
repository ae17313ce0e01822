"""A test's id. The pytest plugin imports this, so it must run under Python 3.6."""

import re
from urllib.parse import quote


def encode_id(name: str) -> str:
    """Return a test's id: its name with whitespace, control characters and `%` percent-encoded."""
    unsafe = r"[\s%\x00-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unsafe, lambda found: quote(found[0], errors="surrogatepass"), name)
