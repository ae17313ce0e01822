"""Releases in a bucket that lies in another region than the one we would ask."""

import pytest

from bugquarry.errors import InputError
from bugquarry.secrets import SecretUrl
from tests.stand_ins.s3 import Bucket, serving
from tests.support import verified
from warehouse import spool
from warehouse.dataset import dataset_for
from warehouse.releases import object_store, release_store


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "quarry")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "quarry-secret")
    bucket = Bucket("eu-north-1")
    with serving(bucket) as bucket.url:
        yield bucket


@pytest.mark.parametrize(
    ("region", "refusal", "may_list"),
    [
        (None, 301, True),
        ("us-west-2", 301, True),
        ("us-west-2", 400, True),
        (None, 301, False),
        ("eu-north-1", 301, False),
    ],
)
def test_a_release_is_published_and_read_in_the_buckets_region(
    bucket, settings, tmp_path, monkeypatch, region, refusal, may_list
):
    bucket.refusal = refusal
    bucket.may_list = may_list
    if region:
        monkeypatch.setenv("AWS_REGION", region)
    endpoint = SecretUrl(bucket.url)
    spool.put(tmp_path / "source", [verified(1)])
    version = release_store.publish(tmp_path / "source").version

    assert object_store.upload(
        [tmp_path / "source/releases" / version], "s3://tasks/live", endpoint
    ) == [version]
    assert bucket.objects["live/latest"] == f"{version}\n".encode()
    dataset = dataset_for("s3://tasks/live", settings.model_copy(update={"s3_endpoint": endpoint}))
    assert list(dataset.tasks()) == [verified(1).task]


def test_an_http_address_in_the_wrong_region_is_told_the_right_one(bucket, settings):
    with pytest.raises(InputError, match="its bucket is in eu-north-1"):
        dataset_for(f"{bucket.url}/tasks/live", settings)
