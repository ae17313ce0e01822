"""The disk budget, on real images, a real warehouse and Prefect's own database."""

import os
import sqlite3
import time
from contextlib import closing

import duckdb
import pytest

from bugquarry.git import resolve_commit
from bugquarry.last_used import LastUsed, holding
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Conversation
from bugquarry.llm.replies import CallContext
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.progress import AttemptLog
from bugquarry.records import LogEntry
from bugquarry.settings import Settings
from disk.budget import keep_budget
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from envbuilder.docker.gc import collect_garbage
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from miners.clones.finding import clone_for
from miners.clones.opening import UNFETCHABLE, open_repo
from tests.stand_ins.files import FileServer
from tests.support import graded, verified
from warehouse import queries, spool
from warehouse.database import FILE_NAME, load_spool

MB = 1e-3


def keep(home, gigabytes):
    keep_budget(Settings(home=home, disk_gb=gigabytes))


def folder_of(path, megabytes, age):
    path.mkdir(parents=True)
    (path / "data").write_bytes(b"x" * megabytes * 10**6)
    os.utime(path, (time.time() - age,) * 2)
    return path


@pytest.mark.docker
def test_the_least_recently_used_images_go_and_nothing_else(docker, tmp_path):
    def build(docker, *names):
        script = "mkdir -p /opt/{0}; head -c 10000000 /dev/urandom >/opt/{0}/data # {1}"
        layers = (Layer(name=n, script=script.format(n, tmp_path), folders=["/opt"]) for n in names)
        builder = ImageBuilder(docker, "a/b", None, AttemptLog(""))
        return builder.build(base_recipe(docker).adding(*layers))

    def left():
        return [tag for tag in (shared, old, held, new, other, named) if docker.has_image(tag)]

    home, stranger = docker.settings.home, DockerClient(Settings(home=tmp_path))
    other, named = build(stranger, "other"), build(docker, "named")
    docker.api.tag(named, "someones-own-name")
    try:
        shared = build(docker, "dependencies")
        with holding():
            held = build(docker, "dependencies", "held")
        new, old = (build(docker, "dependencies", name) for name in ("new", "old"))
        docker.take_image(new)
        # The containerd store keeps a packed copy too, so a layer takes 10 or 20 MB.
        layer = next(each.size for each in disk_usage(docker) if each.name == new) / 1e9
        assert 10 * MB <= layer < 21 * MB
        with holding():
            docker.take_image(held)
            os.utime(LastUsed(home)._stamp(held), (0, 0))
            keep(home, 4.5 * layer)
            assert len(left()) == 6
            keep(home, 3.5 * layer)
            assert left() == [shared, held, new, other, named]
            keep(home, 1e-9)
            assert left() == [shared, held, other, named]
        keep(home, 1e-9)
        assert left() == [other, named]
        assert docker.api.volumes(filters=docker.ours)["Volumes"] in (None, [])
    finally:
        docker.api.remove_image("someones-own-name")
        collect_garbage(stranger, set())


def test_folders_go_by_age_unless_they_cannot_be_fetched_again(tmp_path):
    home, day = tmp_path / "home", 86400
    ages = {"clones/local__a": 9, "clones/b__c": 3, "downloads/d": 2, "clones/e__f": 1}
    folders = [folder_of(home / name, 1, age * day) for name, age in ages.items()]
    (folders[0] / UNFETCHABLE).touch()
    os.utime(folders[0], (0, 0))
    folders += [folder_of(home / "clones/just__used", 1, 60), folder_of(tmp_path / "own", 9, day)]
    (home / "clones/link").symlink_to(folders[-1])
    keep(home, 3.5 * MB)
    assert [each.exists() for each in folders] == [True, False, False, True, True, True]
    keep(home, 1e-9)
    assert [each.exists() for each in folders] == [True, False, False, False, True, True]


def test_an_evicted_clone_is_fetched_again(repository, tmp_path):
    repository.commit("Start", {"a.py": "x = 0\n"})
    fix = repository.fix({"a.py": "x = 1\n"}).but(repo="acme/project")
    repository.git("update-server-info")
    with FileServer(tmp_path) as server:
        settings = Settings(home=tmp_path / "home", clone_url=f"{server.url}/{{name}}/.git")
        clone = open_repo(fix.repo, settings).path
        for stamp in LastUsed(settings.home).folder.iterdir():
            os.utime(stamp, (0, 0))
        keep(settings.home, 1e-9)
        assert not clone.exists()
        clone.mkdir()  # As a fetch that failed leaves it.
        assert clone_for(fix.but(clone=str(clone)), settings) == clone
    assert resolve_commit(clone, fix.fix_commit)


def test_a_transcript_stays_until_it_is_closed(tmp_path):
    model = ModelClient(Settings(home=tmp_path, model="m"), record=lambda call: None)
    Conversation(model, CallContext("repair", "a-1"), AttemptLog("a-1"))
    (file,) = tmp_path.glob("transcripts/*/*")
    for stays in (True, False):
        os.utime(file.parent, (0, 0))
        keep(tmp_path, 1e-9)
        assert file.exists() == stays
        close_transcripts(tmp_path, "a-1")


def test_old_logs_go_once_records_pass_their_share_and_outcomes_stay(tmp_path):
    logs = [LogEntry(step="run", text="x" * 10**6)]
    spool.put(tmp_path, [verified(n).but(logs=logs) for n in (1, 2)], grades=[graded(1, log="y")])
    load_spool(tmp_path)
    with duckdb.connect(tmp_path / FILE_NAME) as database:
        database.execute("UPDATE store.candidates SET stored_at = stored_at - to_days(pull_number)")
    query = "SELECT instance_id FROM logs UNION ALL SELECT log FROM grades ORDER BY 1"
    keep(tmp_path, 25 * MB)
    assert len(queries.ask(tmp_path, query).rows) == 3
    keep(tmp_path, 15 * MB)
    assert queries.ask(tmp_path, query).rows == [("acme__agent-1",), ("y",)]
    keep(tmp_path, 1e-9)
    assert queries.ask(tmp_path, query).rows == [("",)]
    assert queries.funnel(tmp_path).tasks == 2


@pytest.mark.system
def test_prefects_old_runs_go_and_its_database_still_serves(bugquarry, repository):
    def runs():
        with closing(sqlite3.connect(file)) as database:
            tables = ("flow_run", "flow_run_state")
            return [len(database.execute(f"SELECT * FROM {t}").fetchall()) for t in tables]

    repository.commit("Start", {"a.py": ""})
    file = bugquarry.home / "prefect/run/prefect.db"
    bugquarry("mine", repository.path)
    keep(bugquarry.home, 1e-9)
    assert (one := runs())[0] == 1
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE flow_run SET created = datetime('now', '-9 days')")
    keep(bugquarry.home, 50)
    assert runs() == one
    keep(bugquarry.home, 1e-9)
    assert runs() == [0, 0]
    bugquarry("mine", repository.path)
    assert runs() == one
