"""What an install needs of the host to reach package mirrors: addresses, proxies, certificates."""

import os
import ssl
from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.settings import Settings

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)


def ca_bundle(settings: Settings) -> Path | None:
    """The certificates that the host trusts, which a company's mirror or proxy will need."""
    if settings.ca_bundle:
        if not settings.ca_bundle.is_file():
            raise UsageError(f"ca_bundle names {settings.ca_bundle}, which is no file.")
        return settings.ca_bundle
    usual = [*map(os.environ.get, CA_VARIABLES), ssl.get_default_verify_paths().cafile]
    return next((Path(path) for path in usual if path and Path(path).is_file()), None)


def variables(settings: Settings) -> dict[str, str]:
    names = [*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)]
    found = {name: os.environ[name] for name in names if name in os.environ}
    found["BUGQUARRY_CONDA_CHANNEL"] = settings.conda_channel.get_secret_value()
    if settings.cargo_index:
        found["BUGQUARRY_CARGO_INDEX"] = settings.cargo_index.get_secret_value().removeprefix(
            "sparse+"
        )
    index = os.getenv("UV_DEFAULT_INDEX") or os.getenv("PIP_INDEX_URL")
    if settings.python_index:
        index = settings.python_index.get_secret_value()
    if index:
        found |= {"UV_DEFAULT_INDEX": index, "PIP_INDEX_URL": index}
    return found
