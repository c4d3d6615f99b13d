import hashlib
import json
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from compgen_scl.errors import InputError
from compgen_scl.wps import jsonl
from compgen_scl.wps.datasets import load_dataset
from compgen_scl.wps.downloads import Source, read_source
from compgen_scl.wps.problems import Problem

TEXT = "Ann has 5 pears. She eats 2. How many are left?"


def line(**fields):
    return json.dumps({"text": TEXT, "answer": 3} | fields)


def load(tmp_path, content):
    path = tmp_path / "problems.jsonl"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_dataset(str(path))


def test_any_split_name_is_kept_in_the_order_of_the_file(tmp_path):
    dataset = load(tmp_path, "\n".join([line(split="year 3", id=7), line(split="train"), line(split="year 3")]))
    assert {split: [problem.id for problem in problems] for split, problems in dataset.splits.items()} == {
        "year 3": ["7", "line:3"],
        "train": ["line:2"],
    }
    assert not dataset.undivided


def test_an_accent_typed_in_two_ways_makes_one_split(tmp_path):
    assert list(load(tmp_path, line(split="\u00e9t\u00e9") + "\r" + line(split="e\u0301te\u0301")).splits) == ["été"]


def test_a_file_with_no_splits_is_one_undivided_test(tmp_path):
    dataset = load(tmp_path, line())
    assert dataset.splits == {"test": [Problem("line:1", TEXT, 3)]}
    assert dataset.undivided


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff{line()}\r\n\r\n",
        f"{line()}\r\r",
        line(answer="3"),
        line(answer=" $3.00 "),
        line(id=None, split=None),
        line(question="What is left?", quantities=[5, 2], format="plain", source="a worksheet"),
    ],
)
def test_harmless_differences_give_the_same_problem(tmp_path, content):
    assert load(tmp_path, content).splits["test"] == [Problem("line:1", TEXT, 3)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"text": "Ann', "Invalid JSON"),
        ("[1, 2]", "one JSON object on each line"),
        ("[" * 10_000, "Invalid JSON"),
        (line(text="\ud800"), "Invalid JSON"),
        ('{"answer": 3}', '"text" is missing'),
        ('{"text": "Ann has 5."}', '"answer" is missing'),
        (line(text="  "), '"text" must be'),
        (line(text="a" * 5001), "5,000 characters"),
        (line(text="5 pens, " * 51), "limit of 50"),
        (line(text="Ann has 100000000001 pens."), "limit of 100,000,000,000"),
        (line(text=f"Ann has {10**30} pens."), "more than 30 digits"),
        (line(text=f"Ann has 0.{'3' * 31} pies."), "more than 30 digits"),
        (line(answer=f"{10**400:,}"), '"answer" must be a number'),
        (line(answer="three pears"), '"answer" must be a number'),
        (line(answer="1,5"), '"answer" must be a number'),
        (line(answer=True), '"answer" must be a number'),
        (line(answer=float("nan")), '"answer" must be a number'),
        (line(answer=1e300), '"answer" must be a number'),
        (line(id=[1]), '"id" must be'),
        (line(split=3), '"split" must be'),
        (line(split="train"), "in all of them or in none"),
        (line(format=2), "upgrade"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_record_is_refused_with_its_file_and_line(tmp_path, bad, message):
    with pytest.raises(InputError, match=rf"problems\.jsonl, line 3: .*{re.escape(message)}"):
        load(tmp_path, f"{line()}\n\n{bad}\n")


def test_a_file_that_cannot_be_read_is_refused_with_the_reason(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no problems"):
        load(tmp_path, "\n")
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        load(tmp_path, f'{line()}\n{{"text": "Zoë"}}'.encode("latin-1"))
    with pytest.raises(InputError, match=r"cannot read papr .* bundled, paper"):
        load_dataset("papr")
    monkeypatch.setattr(jsonl, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        load(tmp_path, line())


def test_generated_stories_are_a_data_set_with_labels():
    splits = load_dataset("generated").splits
    assert list(splits) == ["generated_2", "generated_5", "generated_10", "generated_20"]
    assert all(len(problem.labels.quantities) == 21 for problem in splits["generated_20"])


@pytest.mark.parametrize("reference", ["paper_problems.jsonl", "outside_problems.jsonl"])
def test_the_paper_loader_reads_the_published_files_correctly(shared, paper_data, reference):
    expected = {}
    for record in map(json.loads, (shared / "data" / reference).read_text().splitlines()):
        expected.setdefault(record["split"], set()).add(Problem(str(record["id"]), record["text"], record["answer"]))
    splits = load_dataset("paper").splits
    assert {split: set(splits[split]) for split in expected} == expected


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A source on a loopback server, with the served file and the cache's folder."""
    monkeypatch.delenv("COMPGEN_SCL_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    file = tmp_path / "train.csv"
    file.write_text("published")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/train.csv"
        yield Source("paper/train.csv", url, hashlib.sha256(b"published").hexdigest()), file, tmp_path / "cache"
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_the_cached_copy_is_damaged(served):
    source, file, cache = served
    assert read_source(source) == "published"
    (cache / source.name).write_text("damaged")
    assert read_source(source) == "published"
    file.unlink()
    assert read_source(source) == "published"


def test_a_download_with_the_wrong_checksum_is_refused_and_not_cached(served):
    source, file, cache = served
    file.write_text("changed")
    with pytest.raises(InputError, match="checksum differs"):
        read_source(source)
    assert not (cache / source.name).exists()


def test_a_failed_download_says_what_to_do(served):
    source, file, _ = served
    file.unlink()
    with pytest.raises(InputError, match=r"cannot download .*COMPGEN_SCL_DATA.*--data bundled"):
        read_source(source)


def test_a_local_folder_is_checked_and_used_in_place_of_a_download(served, tmp_path, monkeypatch):
    source, _, cache = served
    monkeypatch.setenv("COMPGEN_SCL_DATA", str(tmp_path / "raw"))
    copy = tmp_path / "raw" / source.name
    with pytest.raises(InputError, match="cannot be read"):
        read_source(source)
    copy.parent.mkdir(parents=True)
    copy.write_text("edited")
    with pytest.raises(InputError, match="checksum differs"):
        read_source(source)
    copy.write_text("published")
    assert read_source(source) == "published"
    assert not cache.exists()
