import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.datasets import load_dataset
from compgen_scl.tasks.wps.downloads import PublicFile, read_source
from compgen_scl.tasks.wps.problems import Problem

TEXT = "Ann has 5 pears. She eats 2. How many are left?"


def write(path, *splits):
    """One problem for each split named, or for each None."""
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(json.dumps({"text": TEXT, "answer": 3, "split": split}) for split in splits))
    return str(path)


def ids(dataset):
    return {split: [problem.id for problem in problems] for split, problems in dataset.splits.items()}


def test_a_file_with_no_splits_is_all_test_until_it_is_divided_by_seed(tmp_path):
    dataset = load_dataset(write(tmp_path / "a.jsonl", *[None] * 10))
    assert ids(dataset) == {"test": [f"line:{line}" for line in range(1, 11)]}
    divided = ids(dataset.divided(0))
    assert (len(divided["train"]), len(divided["test"])) == (8, 2)
    assert sorted(divided["train"] + divided["test"]) == sorted(ids(dataset)["test"])
    assert divided == ids(dataset.divided(0)) != ids(dataset.divided(1))


def test_files_are_joined_by_split_and_their_ids_kept_apart(tmp_path):
    names = write(tmp_path / "a.jsonl", "train", "test"), write(tmp_path / "b.jsonl", "train", "hard")
    assert ids(load_dataset(*names)) == {
        "train": ["a.jsonl/line:1", "b.jsonl/line:1"],
        "test": ["a.jsonl/line:2"],
        "hard": ["b.jsonl/line:2"],
    }


def test_files_of_one_name_in_two_folders_keep_their_ids_apart(tmp_path):
    dataset = load_dataset(write(tmp_path / "x" / "a.jsonl", None), write(tmp_path / "y" / "a.jsonl", None))
    assert len(set(ids(dataset)["test"])) == 2


def test_a_file_that_is_named_twice_counts_once(tmp_path):
    name = write(tmp_path / "a.jsonl", "train")
    assert load_dataset(name, f"{tmp_path}/./a.jsonl") == load_dataset(name)


@pytest.mark.parametrize("seed", range(5))
def test_only_the_undivided_file_of_a_mix_is_divided(tmp_path, seed):
    dataset = load_dataset(write(tmp_path / "loose.jsonl", *[None] * 5), write(tmp_path / "b.jsonl", "train", "test"))
    assert {split: len(problems) for split, problems in dataset.splits.items()} == {"train": 1, "test": 6}
    divided = ids(dataset.divided(seed))
    assert [id.split("/")[0] for id in divided["train"]] == ["b.jsonl", *["loose.jsonl"] * 4]
    assert [id.split("/")[0] for id in divided["test"]] == ["b.jsonl", "loose.jsonl"]


@pytest.mark.slow
def test_a_published_figure_stays_only_with_the_split_it_was_measured_on(tmp_path, paper_data):
    assert list(load_dataset("paper", write(tmp_path / "a.jsonl", "similar")).published) == ["compositional"]


def test_a_misspelt_name_is_refused_with_the_names_that_exist():
    with pytest.raises(InputError, match=r"cannot read papr .* bundled, paper"):
        load_dataset("papr")


@pytest.mark.slow
def test_generated_stories_are_a_data_set_with_labels():
    splits = load_dataset("generated").splits
    assert list(splits) == ["generated_2", "generated_5", "generated_10", "generated_20"]
    assert all(len(problem.labels.quantities) == 21 for problem in splits["generated_20"])


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["paper_problems.jsonl", "outside_problems.jsonl"])
def test_the_paper_loader_reads_the_published_files_correctly(shared, paper_data, reference):
    expected = {}
    for record in map(json.loads, (shared / "data" / reference).read_text().splitlines()):
        expected.setdefault(record["split"], set()).add(Problem(str(record["id"]), record["text"], record["answer"]))
    splits = load_dataset("paper").splits
    assert {split: set(splits[split]) for split in expected} == expected


@pytest.mark.slow
def test_the_benchmarks_are_halved_with_the_papers_subsets_each_in_its_own_half(paper_data):
    halves, paper = (
        {split: set(each) for split, each in ids(load_dataset(name)).items()} for name in ("benchmarks", "paper")
    )
    for name, size in ("multiarith", 600), ("svamp", 1000):
        dev, test = halves[f"all_{name}_dev"], halves[f"all_{name}"]
        assert len(dev) + len(test) == len(dev | test) == size
        assert abs(len(dev) - len(test)) < 10
        assert paper[name] <= test
    assert paper["svamp_dev"] <= halves["all_svamp_dev"]


@pytest.mark.slow
def test_mawps_is_the_listed_problems_and_only_for_training(shared, paper_data):
    listed = json.loads((shared / "data" / "mawps.json").read_text())["train"]
    assert ids(load_dataset("mawps")) == {"train": list(map(str, listed))}


def test_the_bundled_problems_of_other_operations_come_only_when_asked_for():
    changes, every = (load_dataset("bundled", operations=operations).splits for operations in (False, True))
    assert len(changes["train"]) == 400 < len(every["train"])
    assert every["similar"] == changes["similar"]
    assert "operations" in every.keys() - changes.keys()


class Handler(SimpleHTTPRequestHandler):
    outages = 0

    def do_GET(self):
        if Handler.outages:
            Handler.outages -= 1
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A source on a loopback server, with the served file and the cache's folder."""
    monkeypatch.delenv("COMPGEN_SCL_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    file = tmp_path / "train.csv"
    file.write_text("published")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/train.csv"
        yield PublicFile("paper/train.csv", url, hashlib.sha256(b"published").hexdigest()), file, tmp_path / "cache"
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


def test_a_download_outlasts_a_short_outage(served, monkeypatch):
    monkeypatch.setattr(Handler, "outages", 2)
    assert read_source(served[0]) == "published"


def test_a_failed_download_says_what_to_do(served):
    source, file, _ = served
    file.unlink()
    with pytest.raises(InputError, match=r"cannot download .*HTTP 404.*COMPGEN_SCL_DATA.*--data bundled"):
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
