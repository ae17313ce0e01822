import base64
import pickle
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError, explained
from bugquarry.known_secrets import known_secrets
from bugquarry.secrets import GitUrl, MirrorUrl, SecretUrl, redact
from bugquarry.settings import Settings


@pytest.fixture(autouse=True)
def _nothing_noted(monkeypatch):
    monkeypatch.setattr(known_secrets, "replacements", {})
    monkeypatch.setattr(known_secrets, "short_secrets", set())


@pytest.mark.parametrize(
    ("kind", "url", "shown"),
    [
        (SecretUrl, "https://me:pw@host/{name}.git", "https://host/{name}.git"),
        (SecretUrl, "https://me:p/w@rd@host:8080/a", "https://host:8080/a"),
        (SecretUrl, "https://host:8080/a@1?sig=x", "https://host:8080/a@1"),
        (SecretUrl, "https://host/k3j4h5g6f7d8s9a0/v1", "https://host/[secret]/v1"),
        (MirrorUrl, "https://host/t/abc/simple/", "https://host/[secret]/[secret]/simple/"),
        (MirrorUrl, "sparse+https://abc@host/index/", "sparse+https://host/index/"),
    ],
)
def test_a_url_shows_without_its_secrets(kind, url, shown):
    secret = pickle.loads(pickle.dumps(kind(url)))
    assert (str(secret), secret.get_secret_value(), secret.holds_secret) == (shown, url, True)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/a1b2c3d4e5f6g7/base64encoder/pull/3",
        "https://host/acme/detect-secrets",
        "https://host/acme/text2sql-agent",
        "https://host/agentlabs2024/Text2SQL-Bench",
        "https://host/acme/graph2vec_tools",
        "https://host/e2etesting-kit/wav2vec2-tools",
        "https://host/acme/secret-santa-2024",
        "https://host/deployments/gpt-4o-mini-2024-07-18/v1",
        "/srv/mirrors/a1b2c3d4e5f6g7/{name}",
    ],
)
def test_a_name_is_no_secret(url):
    assert not SecretUrl(url).holds_secret
    assert redact(f"See {url}") == f"See {url}"


@given(st.from_regex(r"Zq[0-9][A-Za-z0-9/+=@:!%]{1,20}x", fullmatch=True))
def test_a_password_is_removed_in_every_form(password):
    known_secrets.replacements.clear()
    known_secrets.short_secrets.clear()
    escaped = quote(password, safe="")
    url = f"https://me:{escaped}@host/simple"
    SecretUrl(url)
    header = base64.b64encode(f"me:{password}".encode()).decode()
    for form in (url, quote(url, safe=""), f"me:{password}@host", f"Basic {header}"):
        assert not any(part in redact(f"it said {form} twice") for part in ("Zq", header[:-4]))


@pytest.mark.parametrize(
    ("variable", "url", "echo"),
    [
        ("PIP_INDEX_URL", "https://host/zq/simple", "GET https://host/zq/simple/six/ failed"),
        ("UV_DEFAULT_INDEX", "https://host/zq12ab34/simple", "Cannot GET /zq12ab34/simple"),
        ("UV_DEFAULT_INDEX", "https://host/simple?token=zq", "GET /simple/six/?a=1&token=zq"),
        ("https_proxy", "me:zq12@proxy:3128", "The password zq12 has expired"),
        ("BUGQUARRY_CARGO_INDEX", "https://zq12ab34@host/index", "No user zq12ab34"),
    ],
)
def test_a_secret_of_the_hosts_variables_is_in_no_message(monkeypatch, variable, url, echo):
    monkeypatch.setenv(variable, url)
    settings = Settings()
    shown = [redact(echo), str(InputError(echo)), explained(ValueError(echo))]
    assert "zq" not in f"{shown} {settings!r} {settings.model_dump_json()}"


def test_an_ordinary_word_as_a_password_damages_no_code():
    SecretUrl("https://admin:password@host/simple?raw=true")
    code = "login(admin, password, raw=true)"
    assert redact(code) == code


def test_a_git_urls_owner_and_name_are_never_secret():
    url = GitUrl("https://host/k3j4h5g6f7d8s9a0/a1b2c3d4e5f6g7/x2y3z4-h2o2go4it/")
    assert str(url) == "https://host/[secret]/a1b2c3d4e5f6g7/x2y3z4-h2o2go4it/"
    assert redact("k3j4h5g6f7d8s9a0 local/x2y3z4-h2o2go4it") == "[secret] local/x2y3z4-h2o2go4it"


def test_a_folder_like_a_name_is_hidden_only_in_its_url():
    url = "https://host/graph2vec_tools/simple"
    MirrorUrl(url)
    assert redact(f"{url}: import graph2vec_tools") == (
        "https://host/[secret]/simple: import graph2vec_tools"
    )


@pytest.mark.parametrize(
    ("folder", "is_secret"),
    [("pypi-proxy", False), ("pypi-remote", False), ("pypi-AgEIcHlw", True), ("token-abc", True)],
)
def test_a_mirrors_folder_of_plain_words_is_no_secret(folder, is_secret):
    assert MirrorUrl(f"https://host/repository/{folder}/simple").holds_secret == is_secret
