from pathlib import Path

import pytest

from bugquarry.errors import UsageError
from bugquarry.secrets import redact
from bugquarry.settings import Settings, load_settings
from tests.support import ROOT


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    text = "\ufeffworkers = 3\r\nMemory-MB = 100\r\ncache_mb = 7\r\n"
    Path("bugquarry.toml").write_bytes(text.encode())
    monkeypatch.setenv("BUGQUARRY_WORKERS", "4")
    monkeypatch.setenv("BUGQUARRY_MEMORY_MB", "200")
    loaded = load_settings(workers=5, home=None)
    assert (loaded.workers, loaded.memory_mb, loaded.cache_mb) == (5, 200, 7)
    assert loaded.home == Path.cwd() / ".bugquarry"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wokers = 3", "Did you mean workers"),
        ("workers = 0", "workers in bugquarry.toml cannot be 0"),
        ("workers =", "not valid TOML"),
        ("[request_fields]\nmax_tokens = 9", "must not hold max_tokens.*reply_tokens"),
        ("[request_fields]\nn = 2", "must not hold n,"),
        ('[request_fields]\nreasoning = "low"', "must hold a table in reasoning"),
        ("[request_fields]\nday = 2026-01-01", "request_fields in bugquarry.toml cannot be used"),
        ('[repos."a/b"]\npython = 3.10', r'repos."a/b".python in bugquarry.toml .* in quotes'),
        ('[repos."a/b"]\npyhton = "3.10"', "has pyhton, which is none of python, "),
        ('[repos."a/b"]\nsystem_packages = ["a; b"]', "one Debian package in each entry"),
        ('[repos."a/b".variables]\nPATH = "/"', "PATH is not yours to set"),
        ('[repos.b]\npython = "3.10"', r"has a table for b, where \[repos"),
        ('[repos]\npython = "3.10"', "must be a table"),
        ('[repos."a/b"]\n[repos."A/B"]', "two tables for A/B"),
        ('[repos."a/b"]\n[repos."a/b.git"]', "two tables for a/b"),
        ('[repos."a/b".variables]\nA = 1.10', "in quotes"),
    ],
)
def test_a_wrong_setting_is_named(text, message):
    Path("bugquarry.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings()


def test_request_fields_are_a_table_in_the_file_and_json_in_the_variable(monkeypatch):
    Path("bugquarry.toml").write_text('[request_fields.provider]\nSort-By = ["price"]')
    assert load_settings().request_fields == {"provider": {"Sort-By": ["price"]}}
    monkeypatch.setenv("BUGQUARRY_REQUEST_FIELDS", '{"topK": 4}')
    assert load_settings().request_fields == {"topK": 4}
    monkeypatch.setenv("BUGQUARRY_REQUEST_FIELDS", "topK=4")
    with pytest.raises(UsageError, match="BUGQUARRY_REQUEST_FIELDS must be a JSON object"):
        load_settings()


def test_a_password_is_never_written_out():
    assert "secret" not in Settings(clone_url="https://me:secret@host/{name}").model_dump_json()


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


def test_a_token_is_never_written_out(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", " ghp_first-one\r\n")
    settings = load_settings()
    assert settings.github_token.get_secret_value() == "ghp_first-one"
    assert "ghp_" not in f"{settings!r} {settings.model_dump_json()} {redact('a ghp_first-one')}"
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_two words")
    with pytest.raises(UsageError, match=r"^GITHUB_TOKEN cannot be used\. It must be one word"):
        load_settings()


@pytest.mark.parametrize("address", ["tcp://10.0.0.1:8786", "head:8786", "tcp://0.0.0.0:8786"])
def test_a_scheduler_off_loopback_needs_tls_or_consent(address):
    with pytest.raises(UsageError, match=r"no TLS.*tls://.*dask_without_tls"):
        load_settings(dask_scheduler=address)
    assert load_settings(dask_scheduler=address, dask_without_tls=True).dask_scheduler == address


@pytest.mark.parametrize("address", ["tls://head:1", "tcp://127.0.0.1:1", "localhost:1", "[::1]:1"])
def test_a_scheduler_with_tls_or_on_loopback_is_taken(address):
    assert load_settings(dask_scheduler=address).dask_scheduler == address


def test_a_file_that_is_not_text_is_named():
    Path("bugquarry.toml").write_bytes(b"workers = 3\n# caf\xe9\n")
    with pytest.raises(UsageError, match=r"bugquarry\.toml, line 2"):
        load_settings()


def test_a_standard_variable_beats_the_file_and_yields_to_our_own(monkeypatch):
    Path("bugquarry.toml").write_text('s3_endpoint = "http://file.invalid"\nworkers = 9')
    assert (str(load_settings().s3_endpoint), Settings().workers) == ("http://file.invalid", 2)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://standard.invalid")
    assert str(load_settings().s3_endpoint) == "http://standard.invalid"
    monkeypatch.setenv("BUGQUARRY_S3_ENDPOINT", "http://own.invalid")
    assert str(load_settings().s3_endpoint) == "http://own.invalid"
