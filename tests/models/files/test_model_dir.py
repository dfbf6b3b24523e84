import itertools
import os

import pytest

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.files.model_dir import (
    INDEX_FILE,
    check_writable,
    read_model_dir,
    write_model_dir,
)
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError


def bundles(*zones, until=1.0):
    return [
        Bundle(
            Manifest(
                zone=zone,
                locations=(Location(node="a", zone=zone),),
                trained_from=0,
                trained_until=until,
            ),
            {},
        )
        for zone in zones
    ]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_any_zone_name_comes_back_and_stays_inside_the_folder(tmp_path):
    written = bundles("../up", "/", "Hall", "hall", "机房", "x" * 300)
    write_model_dir(tmp_path / "model", written)
    assert read_model_dir(tmp_path / "model") == written
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_new_model_replaces_the_old_one_and_nothing_else(tmp_path):
    write_model_dir(tmp_path, bundles("a", "b", "c"))
    theirs = [tmp_path / "manifest.json", next(tmp_path.glob("a-*")) / "notes.txt"]
    for path in theirs:
        path.write_text("mine")
    write_model_dir(tmp_path, bundles("c", "d"))
    assert read_model_dir(tmp_path) == bundles("c", "d")
    assert [path.read_text() for path in theirs] == ["mine", "mine"]
    assert sorted(path.parent.name[0] for path in tmp_path.glob("*/manifest.json")) == ["c", "d"]


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("files_written", range(3))
def test_an_interrupted_write_changes_nothing(tmp_path, monkeypatch, earlier, files_written):
    folder = tmp_path / "deep" / "model"
    if earlier:
        write_model_dir(folder, bundles("a", "old"))
    before, calls = contents(tmp_path), itertools.count()

    def interrupt(_):
        if next(calls) == files_written:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_model_dir(folder, bundles("a", "new"))
    assert contents(tmp_path) == before


def test_the_check_before_training_leaves_no_trace(tmp_path):
    check_writable(tmp_path / "a" / "b")
    assert contents(tmp_path) == {}
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file/model: cannot write"):
        check_writable(tmp_path / "file" / "model")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (INDEX_FILE, None, "not a model folder"),
        (INDEX_FILE, "{", f"{INDEX_FILE}: the file is damaged"),
        (INDEX_FILE, '{"formatVersion": 1, "folders": [".."]}', "damaged"),
        (INDEX_FILE, '{"formatVersion": 2}', "upgrade Coldaisle"),
        ("*/manifest.json", None, r"a-\w+: manifest.json is missing"),
        ("*/manifest.json", "[]", r"a-\w+: manifest.json is damaged"),
    ],
)
def test_damage_is_reported_by_file(tmp_path, file, content, message):
    write_model_dir(tmp_path, bundles("a"))
    (path,) = tmp_path.glob(file)
    if content is None:
        path.unlink()
    else:
        path.write_text(content)
    with pytest.raises(InputError, match=message):
        read_model_dir(tmp_path)
