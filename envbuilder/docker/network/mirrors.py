"""What an install needs of the host to reach package mirrors: addresses, proxies, certificates."""

import json
import os
import ssl
from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.secrets import SecretUrl
from bugquarry.settings import Settings, proxies

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)
_VARIABLES = {
    "python": ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"),
    "cargo": ("BUGQUARRY_CARGO_INDEX",),
    "conda": ("BUGQUARRY_CONDA_CHANNEL",),
    "debian": ("BUGQUARRY_DEBIAN_MIRROR",),
}


def ca_bundle(settings: Settings) -> Path | None:
    """Return the certificates that the host trusts, which a company's mirror or proxy will need."""
    if settings.ca_bundle:
        if not settings.ca_bundle.is_file():
            raise UsageError(f"ca_bundle names {settings.ca_bundle}, which is no file.")
        return settings.ca_bundle
    paths = [os.getenv(name) for name in CA_VARIABLES]
    paths.append(ssl.get_default_verify_paths().cafile)
    for path in paths:
        if path and Path(path).is_file():
            return Path(path)
    return None


def needs_relay(settings: Settings) -> bool:
    """Return whether a mirror or a proxy has a secret that installers must not see."""
    urls = [*_mirrors(settings).values(), *proxies().values()]
    return not settings.share_mirror_credentials and any(url.holds_secret for url in urls)


def direct_variables(settings: Settings) -> dict[str, str]:
    """Return the variables of an installer that reaches the mirrors itself. They hold secrets."""
    variables = {name: url.get_secret_value() for name, url in proxies().items()}
    variables |= {name: os.environ[name] for name in ("no_proxy", "NO_PROXY") if name in os.environ}
    for mirror, url in _mirrors(settings).items():
        variables |= dict.fromkeys(
            _VARIABLES[mirror], url.get_secret_value().removeprefix("sparse+")
        )
    return variables


def relayed_variables(settings: Settings, port: int) -> dict[str, str]:
    """Return the variables of an installer that has a relay on this port. They hold no secret."""
    relay = f"http://127.0.0.1:{port}"
    variables = direct_variables(settings)
    variables |= {name: relay for name, url in proxies().items() if url.holds_secret}
    for mirror in _secret_mirrors(settings):
        variables |= dict.fromkeys(_VARIABLES[mirror], f"{relay}/{mirror}")
    exempt = "127.0.0.1"
    if _exempt_hosts():
        exempt += f",{_exempt_hosts()}"
    return variables | {"no_proxy": exempt, "NO_PROXY": exempt}


def relay_variables(settings: Settings) -> dict[str, str]:
    """Return the relay's own variables. Raises `UsageError` for what it cannot relay."""
    proxy_urls = {name.lower(): url.get_secret_value() for name, url in sorted(proxies().items())}
    variables = {"no_proxy": _exempt_hosts()}
    for name in ("http_proxy", "https_proxy"):
        used = name if name in proxy_urls else "all_proxy"
        variables[name] = proxy_urls.get(used, "")
        if variables[name] and not variables[name].startswith("http://"):
            raise _cannot_relay(f"{used} is not an http:// proxy")
    secret = _secret_mirrors(settings)
    for mirror, url in secret.items():
        if not url.removeprefix("sparse+").startswith(("http://", "https://")):
            raise _cannot_relay(f"the {mirror} mirror is not an http:// or https:// URL")
    return variables | {"BUGQUARRY_MIRRORS": json.dumps(secret)}


def _cannot_relay(why: str) -> UsageError:
    return UsageError(
        f"A mirror or proxy has a secret, which cannot be kept from install scripts, as {why}. "
        "Change that, or set share_mirror_credentials = true to let them read it."
    )


def _exempt_hosts() -> str:
    return os.getenv("no_proxy") or os.getenv("NO_PROXY", "")


def _mirrors(settings: Settings) -> dict[str, SecretUrl]:
    urls = {
        "python": settings.python_index,
        "cargo": settings.cargo_index,
        "conda": settings.conda_channel,
        "debian": settings.debian_mirror,
    }
    return {name: url for name, url in urls.items() if url}


def _secret_mirrors(settings: Settings) -> dict[str, str]:
    mirrors = _mirrors(settings)
    return {name: url.get_secret_value() for name, url in mirrors.items() if url.holds_secret}
