"""The HTTP client for every outside service."""

from importlib.metadata import version

import httpx


def web_client() -> httpx.Client:
    """Return a new client that names Bugquarry, follows redirects and has timeouts."""
    agent = f"bugquarry/{version('bugquarry')}"
    return httpx.Client(
        headers={"User-Agent": agent, "Accept-Encoding": "gzip"},
        follow_redirects=True,
        timeout=httpx.Timeout(60, connect=15),
    )
