"""The operator's layouts on a real S3 server."""

import io
import uuid
from datetime import date

import boto3
import pytest
from boto3.s3.transfer import TransferConfig
from moto.server import ThreadedMotoServer

from pipeline.connection import Download
from pipeline.errors import NotCovered, NotPublished
from pipeline.ingest.download import fetch_months, list_bucket
from tests.bucket.servers import noise, unzipped, zipped

MARCH, KEY = date(2024, 3, 1), "202403-citibike-tripdata.zip"
JUNK = {"__MACOSX/x/._201806-citibike-tripdata.csv": b"x", "x/.DS_Store": b"x", "x/6_June/": b""}


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    yield boto3.client("s3", "us-east-1", endpoint_url=url, **keys)
    server.stop()


class Bucket:
    def __init__(self, s3, cache):
        self.s3, self.cache, self.name = s3, cache, uuid.uuid4().hex
        self.download = Download(f"{s3.meta.endpoint_url}/{self.name}/", 10, 1)
        s3.create_bucket(Bucket=self.name, ACL="public-read")

    def put(self, key, content):
        parts = TransferConfig(multipart_threshold=50_000)
        self.s3.upload_fileobj(
            io.BytesIO(content), self.name, key, {"ACL": "public-read"}, None, parts
        )

    def fetch(self, *months, series="citibike"):
        return fetch_months(series, months, self.cache, self.download)


@pytest.fixture
def bucket(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")  # so that listings have several pages
    return Bucket(s3, tmp_path)


def test_every_spelling_of_a_key_is_found(bucket):
    keys = {
        ("citibike", MARCH): KEY,
        ("citibike", date(2024, 1, 1)): "202401-citibike-tripdata.csv.zip",
        ("citibike-jc", MARCH): "JC-202403-citibike-tripdata.csv.zip",
        ("citibike-jc", date(2017, 8, 1)): "JC-201708 citibike-tripdata.csv.zip",
        ("citibike-jc", date(2022, 7, 1)): "JC-202207-citbike-tripdata.csv.zip",
        ("citibike-jc", date(2025, 10, 1)): "JC-202510-citibike-tripdata.zip",
    }
    for key in [*keys.values(), "index.html", "old/202405-citibike-tripdata.zip"]:
        bucket.put(key, zipped({"key.csv": key}))
    for (series, month), key in keys.items():
        assert unzipped(*bucket.fetch(month, series=series)) == {"key.csv": key.encode()}
    assert len(list_bucket(bucket.cache, bucket.download).months("citibike")) == 2


@pytest.mark.parametrize(
    "patterns",
    [
        ["x/{}-citibike-tripdata.csv", "x/6_June/{}-citibike-tripdata_1.csv"],
        ["x/6_June/{}-citibike-tripdata.csv_1.csv", "x/6_June/{}-citibike-tripdata.csv_2.csv"],
        ["2018-citibike-tripdata/{}-citibike-tripdata.zip"],
    ],
)
def test_only_the_month_comes_out_of_a_yearly_zip(bucket, patterns):
    names = [pattern.format(month) for pattern in patterns for month in (201805, 201806, 201812)]
    members = {name: noise(name) for name in names}
    bucket.put("2018-citibike-tripdata.zip", zipped(JUNK | members))
    for month in date(2018, 6, 1), date(2018, 12, 1):
        wanted = {name: data for name, data in members.items() if f"{month:%Y%m}" in name}
        assert unzipped(*bucket.fetch(month, date(2018, 7, 1), date(2017, 12, 1))) == wanted
    with pytest.raises(NotCovered, match="no citibike file for July 2018"):
        bucket.fetch(date(2018, 7, 1))


def test_a_year_in_an_unknown_layout_comes_whole(bucket):
    members = {"first half.csv": b"a", "201807.csv": b"b"}
    bucket.put("2018-citibike-tripdata.zip", zipped(members))
    assert unzipped(*bucket.fetch(date(2018, 6, 1), date(2018, 7, 1))) == members


def test_a_republished_file_replaces_the_copy_and_an_unchanged_one_does_not(bucket):
    bucket.put(KEY, zipped({"a.csv": noise(1)}))
    (first,) = bucket.fetch(MARCH)
    written = first.stat().st_mtime_ns
    assert bucket.fetch(MARCH) == [first] and first.stat().st_mtime_ns == written
    bucket.put(KEY, zipped({"a.csv": noise(2)}))
    assert unzipped(*bucket.fetch(MARCH)) == {"a.csv": noise(2)}
    assert not first.exists()


def test_a_later_month_is_waited_for_and_an_earlier_one_never_comes(bucket):
    bucket.put(KEY, zipped({"a.csv": b""}))
    with pytest.raises(NotPublished, match=r"April 2024 is not published yet.*March 2024"):
        bucket.fetch(MARCH, date(2024, 4, 1))
    with pytest.raises(NotCovered, match="March 2024"):
        bucket.fetch(date(2012, 1, 1))
