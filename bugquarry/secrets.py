"""Secrets, and URLs that may hold one. Neither is ever shown or stored in the clear.

Making a `SecretUrl` notes its secrets. From then on `redact` removes them from any text,
also where a program quotes them alone, percent-encoded or in base64.
"""

import base64
import re
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote

from pydantic import Secret

from bugquarry.errors import explained
from bugquarry.known_secrets import HIDDEN, known_secrets

_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]*://)"
    # After "user:" comes a password, even one with an unescaped "/", unless it reads as a port.
    r"(?:(?P<userinfo>[^/?#:\[]*:(?!\d*(?:[/?#]|$)).*|[^/?#]*)@)?"
    r"(?P<host>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?(?:#.*)?"
)
_CREDENTIAL_NAME = re.compile(r"(?i)token|sig|key|secret|pass|auth|credential")
_ORDINARY_FOLDERS = {
    *("", "simple", "+simple", "pypi", "python", "index", "cargo", "crates.io-index", "crates"),
    *("conda", "conda-forge", "debian", "ubuntu", "api", "artifactory", "repository", "root"),
    *("packages", "mirror", "proxy", "remote", "virtual", "public", "nexus", "repo", "main"),
}
_PLAIN_WORDS = re.compile(r"[a-z]{2,12}[0-9]?(?:[-_.][a-z]{2,12}[0-9]?)+")
_WORDS = r"(?:[A-Z]?[a-z]{2,12}|[A-Z]{2,5})(?:[A-Z][a-z]{2,12}){0,3}(?:[A-Z]{2,5})?"
_NAME_PART = re.compile(
    rf"\w{{0,3}}|\d{{4}}|[a-z]\d+[a-z]|{_WORDS}(?:\d{{1,4}}(?:{_WORDS}|[a-z])?)?"
)
"""Words with at most one number, such as `text2sql` or `Graph2Vec`, or a short part like `v2`."""
_SHORTEST_SECRET = 8


class _UrlParts(NamedTuple):
    scheme: str
    userinfo: str
    host: str
    path: str
    query: str


class SecretUrl(Secret[str]):
    """A URL or a path. It prints without its user, password, query and any token in its path."""

    def __init__(self, secret_value: str) -> None:
        super().__init__(secret_value)
        self._shown = secret_value
        parts = _split_url(secret_value)
        if parts:
            keep_url_secret(secret_value)
            self._shown = parts.scheme + self._hide_folders(parts)

    @property
    def holds_secret(self) -> bool:
        """Whether the URL prints differently from what it is."""
        return self._shown != self.get_secret_value()

    def _is_secret_folder(self, name: str) -> bool:
        """Return whether a folder of the path looks like a token.

        A repository's or a model's name may have digits too, but in shorter words.
        """
        if re.search(r"\.[a-z]{2,7}$", name):  # A file, or a repository's `.git`.
            return False
        if re.match(r"(?i)(tok|token|secret|key)[-_].*\d", name) and not _reads_as_name(name):
            return True
        if re.fullmatch(r"(?i)(tok|token|secret|key)[-_][a-z]*\d{3,}", name):
            return True
        words = re.findall(r"[A-Za-z0-9]{8,}", name)
        unlike_names = [word for word in words if len(word) >= 16 or not _reads_as_name(word)]
        return len(name) >= 12 and any(map(_mixes_digits, unlike_names))

    def _names_at_end(self) -> int:
        """Return how many of the path's last folders are names, whatever they look like."""
        return 0

    def _hide_folders(self, parts: _UrlParts) -> str:
        """Note the secret folders of the path, and return the host and path without them."""
        if parts.host.lower().removeprefix("www.") == "github.com":  # Its paths are only names.
            return parts.host + parts.path
        real = parts.host
        shown = parts.host
        first_name = parts.path.rstrip("/").count("/") - self._names_at_end()
        for index, name in enumerate(parts.path.split("/")[1:]):
            real += f"/{name}"
            if index < first_name and self._is_secret_folder(name):
                shown += f"/{HIDDEN}"
                _register(real, shown)
                if _is_unlike_other_text(name):
                    keep_secret(name)
            else:
                shown += f"/{name}"
        return shown

    def _display(self) -> str:
        return self._shown

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_secret_value(),)


class GitUrl(SecretUrl):
    """A repository's address, which ends in its owner and its name."""

    def _names_at_end(self) -> int:
        return 2


class MirrorUrl(SecretUrl):
    """A package mirror's URL. Mirrors take tokens of any shape, so any unusual folder is secret."""

    def _is_secret_folder(self, name: str) -> bool:
        if name in _ORDINARY_FOLDERS:
            return False
        return _is_called_secret(name) or not _PLAIN_WORDS.fullmatch(name)


def keep_secret(secret: str) -> None:
    """Make `redact` remove a secret from now on. A placeholder such as `none` is left alone."""
    if len(secret) >= _SHORTEST_SECRET:
        _register(secret)
        _register(_base64(secret))
    elif len(secret) >= 4 and _looks_random(secret, shortest=4):
        known_secrets.short_secrets.add(secret)


def keep_url_secret(text: str) -> None:
    """If the text is a URL, have `redact` remove its password and its query."""
    parts = _split_url(text)
    if parts and parts.userinfo:
        _keep_login(parts.userinfo)
    if parts and parts.query:
        _keep_query(parts.query)


def _keep_login(userinfo: str) -> None:
    user, _, password = userinfo.partition(":")
    if password or _looks_random(user):
        known_secrets.replacements[f"://{userinfo}@"] = "://"
        _register(_base64(f"{unquote(user)}:{unquote(password)}"))
    if password:
        _register(f"{userinfo}@", f"{HIDDEN}@")
    # To remove an ordinary word everywhere would damage code, and would give the word away.
    if not re.fullmatch("[a-z]{0,11}", password):
        keep_secret(password)
    shortest = 16 if password else 4  # With no password, the user is often a token.
    if _looks_random(user, shortest):
        keep_secret(user)


def _keep_query(query: str) -> None:
    _register(f"?{query}", f"?{HIDDEN}")
    for pair in query.split("&"):
        name, equals, value = pair.partition("=")
        if not equals:
            value = pair
        is_credential = bool(equals and value and _CREDENTIAL_NAME.search(name))
        if is_credential:
            _register(pair, f"{name}={HIDDEN}")
        shortest = 4 if is_credential else 12
        if _looks_random(value, shortest):
            keep_secret(value)


def redact(text: str) -> str:
    """Remove every secret that was noted, and the user and password from every URL.

    A text that is one URL and nothing else also loses its query.
    """
    text = _USERINFO.sub("", without_secrets(text))
    if re.fullmatch(r"(?:https?|s3)://[^\s?]+\?\S+", text):
        return text.partition("?")[0]
    return text


def redact_all(value: Any) -> Any:
    """Return JSON-like data with every string in it redacted."""
    if isinstance(value, dict):
        return {name: redact_all(item) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_all(item) for item in value]
    if isinstance(value, str):
        return redact(value)
    return value


def without_secrets(text: str) -> str:
    """Return the text without the secrets that were noted. Unlike `redact`, it guesses at none."""
    return known_secrets.remove_from(text)


def split_login(url: str) -> tuple[str, str]:
    """Return the URL without its `user:password`, and that part, which may be empty."""
    parts = _split_url(url)
    if not (parts and parts.userinfo):
        return url, ""
    return url.replace(f"{parts.userinfo}@", "", 1), parts.userinfo


def url_below(url: str, name: str) -> str:
    """Return the URL of a file in the folder at `url`. A signed query stays at the end."""
    folder, mark, query = url.partition("?")
    return f"{folder.rstrip('/')}/{name}{mark}{query}"


def _split_url(text: str) -> _UrlParts | None:
    found = _URL.fullmatch(text.strip())
    if not found:
        return None
    return _UrlParts(**found.groupdict(default=""))


def _register(secret: str, replacement: str = HIDDEN) -> None:
    """Note a secret as it is, and in each way that a URL may encode it."""
    plain = unquote(secret)
    encodings = (quote(plain, errors="replace"), quote_plus(plain, errors="replace"))
    for form in (secret, plain, *encodings, quote_plus(secret, errors="replace")):
        known_secrets.replacements[form] = replacement


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode().rstrip("=")


def _reads_as_name(folder: str) -> bool:
    if re.search(r"[b-df-hj-np-tv-xz]{6}", folder):  # Six consonants in a row are no word.
        return False
    parts = re.split(r"[-_.]|(?<=[a-z])2(?=[a-z])", folder)  # A 2 often stands for "to".
    return all(len(part) <= 24 and _NAME_PART.fullmatch(part) for part in parts)


def _is_called_secret(folder: str) -> bool:
    return bool(re.search(r"(?i)(^|[-_])(tok|token|secret|key|pass|password)[-_]", folder))


def _is_unlike_other_text(folder: str) -> bool:
    """Return whether a secret folder can be removed from all text, and not only from its URL."""
    if _reads_as_name(folder):
        return _is_called_secret(folder)
    return _looks_random(folder) or len(folder) >= 16 or bool(_CREDENTIAL_NAME.search(folder))


def _mixes_digits(word: str) -> bool:
    return bool(re.search(r"\d[A-Za-z]|\d{4}", word)) and not word.isdigit()


def _looks_random(text: str, shortest: int = _SHORTEST_SECRET) -> bool:
    """Return whether the text is so unlike a word or a number that no other text holds it."""
    has_letter_and_digit = re.search("[A-Za-z]", text) and re.search(r"\d", text)
    has_inner_capital = re.search("[a-z].*[A-Z]", text)
    return len(text) >= shortest and bool(has_letter_and_digit or has_inner_capital)


def explain(error: BaseException) -> str:
    """Return what to store and show of an error, with all that looks like a secret removed."""
    return redact(explained(error))
