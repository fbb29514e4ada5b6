from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import ConfigError, DataError, NetworkDown, TryLater
from pipeline.ingest import bucket
from pipeline.ingest.download import fetch_months, list_bucket
from tests.bucket.servers import noise, serving, unzipped, zipped

MARCH, APRIL, JUNE, JULY = date(2024, 3, 1), date(2024, 4, 1), date(2019, 6, 1), date(2019, 7, 1)
KEY, YEAR = "202403-citibike-tripdata.zip", "2019-citibike-tripdata.zip"
MONTHS = {
    f"2019{m:02}-citibike-tripdata_{n}.csv": noise(m * n) for n in (1, 2) for m in range(1, 13)
}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(bucket, "_FIRST_PAUSE_S", 0)
    with serving() as server:
        server.files = {KEY: zipped({"a.csv": noise(0)}), YEAR: zipped(MONTHS), "index.html": b""}
        yield server


def fetch(server, cache, *months, **changes):
    return fetch_months("citibike", months or [MARCH], cache, replace(server.download, **changes))


@pytest.mark.parametrize(
    "faults", [repeat("cut"), ["stall"], [503, 500], ["garble"], ["cut", 503, "cut", 503, 429]]
)
def test_passing_faults_are_ridden_out(server, tmp_path, faults):
    server.faults = iter(faults)
    assert fetch(server, tmp_path, timeout_s=0.5)[0].read_bytes() == server.files[KEY]


@pytest.mark.parametrize("status", [401, 403, 451])
def test_a_refused_file_is_not_waited_for(server, tmp_path, status):
    server.faults = iter([status])  # a second try would succeed
    with pytest.raises(ConfigError, match=f"refused: HTTP {status} for {KEY}"):
        fetch(server, tmp_path)


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_listing_leaves_only_the_cache(server, tmp_path, caplog, status):
    paths = fetch(server, tmp_path)
    server.listing = status
    assert fetch(server, tmp_path) == paths
    assert "refused" in caplog.text
    for cache in tmp_path, tmp_path / "empty":
        with pytest.raises(ConfigError, match=f"HTTP {status}.*download.url"):
            fetch(server, cache, JUNE)


def test_a_proxy_that_refuses(server, tmp_path, monkeypatch):
    address = f"127.0.0.1:{server.server_port}"
    monkeypatch.setenv("https_proxy", f"http://{address}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    with pytest.raises(ConfigError, match="HTTP 403 for the proxy"):
        fetch(server, tmp_path, url=f"https://{address}/tripdata")


def test_the_next_run_resumes(server, tmp_path):
    server.faults = chain(["cut", "cut"], repeat(503))
    with pytest.raises(NetworkDown, match="HTTP 503"):
        fetch(server, tmp_path)
    assert not list(tmp_path.rglob("*.zip"))
    server.faults = iter(())
    assert fetch(server, tmp_path)[0].read_bytes() == server.files[KEY]
    assert server.sent == len(server.files[KEY])


def test_a_month_of_a_year_resumes_and_costs_a_twelfth(server, tmp_path):
    server.faults = chain(repeat("cut", 9), repeat(503))
    with pytest.raises(NetworkDown):
        fetch(server, tmp_path, JUNE)
    assert next(tmp_path.rglob("*.part")).stat().st_size > 100_000
    server.faults = iter(())
    june = {name: data for name, data in MONTHS.items() if name.startswith("201906")}
    assert unzipped(fetch(server, tmp_path, JUNE)[0]) == june
    assert server.sent < len(server.files[YEAR]) / 11


def test_a_server_that_ignores_ranges(server, tmp_path):
    server.ranges, server.faults = False, iter(["cut"])
    assert fetch(server, tmp_path)[0].read_bytes() == server.files[KEY]
    (year,) = fetch(server, tmp_path, JUNE, JULY)
    assert year.read_bytes() == server.files[YEAR]
    server.faults = repeat("cut")
    with pytest.raises(NetworkDown, match="cut off"):
        fetch(server, tmp_path / "other")


def test_a_file_swapped_midway_is_never_spliced(server, tmp_path):
    newer = zipped({"a.csv": noise(1)})
    server.faults = iter(["cut", lambda: server.files.update({KEY: newer})])
    assert fetch(server, tmp_path)[0].read_bytes() == newer
    assert not list(tmp_path.rglob("*.part"))


def test_a_file_that_never_settles(server, tmp_path):
    server.faults = repeat(412)
    with pytest.raises(TryLater, match="keeps changing"):
        fetch(server, tmp_path)


def test_a_damaged_upload_is_refused_and_not_kept(server, tmp_path):
    server.files[KEY] = server.files[KEY][:-100]
    with pytest.raises(DataError, match=KEY):
        fetch(server, tmp_path)
    assert not list(tmp_path.rglob("2024*.*[pt]"))


def test_a_damaged_copy_is_fetched_again(server, tmp_path):
    (path,) = fetch(server, tmp_path)
    path.write_bytes(server.files[KEY][:500] + bytes(9) + server.files[KEY][509:])
    assert fetch(server, tmp_path)[0].read_bytes() == server.files[KEY]


def test_runs_at_once_download_once(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        paths = {path for (path,) in pool.map(lambda _: fetch(server, tmp_path), range(4))}
    assert [path.read_bytes() for path in paths] == [server.files[KEY]]
    assert server.sent == len(server.files[KEY])


def test_offline_uses_the_cache_and_names_what_it_lacks(server, tmp_path, caplog):
    paths = fetch(server, tmp_path, JUNE, MARCH)
    server.shutdown()
    server.server_close()
    assert fetch(server, tmp_path, JUNE, MARCH) == paths
    assert "already downloaded" in caplog.text
    for month in JULY, APRIL:
        with pytest.raises(NetworkDown, match=f"{month:%B %Y} .* network is down"):
            fetch(server, tmp_path, month)


@pytest.mark.parametrize(
    "page",
    [
        b"<html>Sign in to the Wi-Fi</html>",
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        b"<ListBucketResult><Contents><Size>big</Size></Contents></ListBucketResult>",
    ],
)
def test_a_wrong_page_is_not_taken_for_an_empty_bucket(server, tmp_path, page):
    server.listing = page
    with pytest.raises(NetworkDown, match="not a bucket listing"):
        fetch(server, tmp_path)


def test_a_mangled_listing_never_crashes(server, tmp_path):
    page = b'<?xml version="1.0" encoding="UTF-8"?><ListBucketResult><Contents><Key>%s</Key>'
    page = page % KEY.encode() + b"<Size>9</Size></Contents></ListBucketResult>"

    @given(st.integers(0, len(page)), st.binary(min_size=1, max_size=3))
    def check(at, junk):
        server.listing = page[:at] + junk + page[at + 1 :]
        try:
            assert len(list_bucket(tmp_path, server.download).months("citibike")) <= 1
        except NetworkDown as error:
            assert "not a bucket listing" in str(error)

    check()
