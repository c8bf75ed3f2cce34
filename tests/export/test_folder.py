"""An export is written whole or not at all, and harms nothing that is not its own."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.exports import FILL, contents, export_one, failure

import cotile
from cotile.exporter import folder as writer
from cotile.exporter.folder import write_folder


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The files of two exports of one name."""
    found = []
    for value in (1, 2):
        folder = tmp_path_factory.mktemp("version")
        options = {"defines": {"VALUE": value}, "package_version": str(value)}
        export_one(FILL, folder, **options)
        found.append({name: text for name, text in contents(folder).items() if text})
    return found


def write(folder, files):
    write_folder(folder, "kernels", files)


def holds(folder, files):
    return {name: text for name, text in contents(folder).items() if text} == files


def test_other_files_stay(versions, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/mine.a").write_bytes(b"mine")
    for files in versions:
        write(tmp_path, files)
        assert holds(tmp_path, files | {"lib/mine.a": b"mine"})


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("name", ["include/kernels.h", "manifest.json"])
def test_a_file_that_is_not_its_own_is_never_replaced(
    versions, tmp_path, name, earlier
):
    write(tmp_path, versions[0]) if earlier else (tmp_path / "include").mkdir()
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    for found in (
        failure(write, tmp_path, versions[1]),
        failure(export_one, FILL, tmp_path),
    ):
        assert (found.code, found.location.file) == (
            "cannot-write",
            str(tmp_path / name),
        )
    assert contents(tmp_path) == before


def test_other_things_in_the_way_are_refused(versions, tmp_path):
    write(tmp_path / "a", versions[0])
    (tmp_path / "b").mkdir()
    (tmp_path / "b/lib").write_text("a file")
    before = contents(tmp_path)
    found = failure(export_one, FILL, tmp_path / "a", name="other")
    assert "holds the export 'kernels'" in found.message
    assert "not a folder" in failure(export_one, FILL, tmp_path / "b/lib").message
    for place in ("b", "b/lib/below", "c/\0"):
        assert failure(write, tmp_path / place, versions[0]).code == "cannot-write"
    assert contents(tmp_path) == before


def fail_at(patch, owner, name, count, error):
    real, calls = getattr(owner, name), iter(range(99))

    def function(*args, **options):
        if next(calls) == count:
            raise error
        return real(*args, **options)

    patch.setattr(owner, name, function)


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("step", [(os, "fsync"), (type(writer.Path()), "replace")])
def test_a_failure_at_any_step_leaves_what_was_there(versions, tmp_path, step, earlier):
    if earlier:
        write(tmp_path / "deep/out", versions[0])
    before = contents(tmp_path)
    for count in range(len(versions[1])):
        with pytest.MonkeyPatch.context() as patch:
            fail_at(patch, *step, count, OSError(errno.ENOSPC, "No space"))
            assert (
                "No space" in failure(write, tmp_path / "deep/out", versions[1]).message
            )
        assert contents(tmp_path) == before


def test_the_next_export_repairs_what_a_killed_one_left(
    versions, tmp_path, monkeypatch
):
    folder, copies = tmp_path / "out", []
    write(folder, versions[0])
    real = type(folder).replace

    def replace(self, target):
        copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
        return real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(folder), "replace", replace)
        write(folder, versions[1])
    assert len(copies) == len(versions[1])
    for copy in copies:
        write(copy, versions[0])
        assert holds(copy, versions[0])


def test_writers_and_readers_take_turns(versions, tmp_path):
    write(tmp_path, versions[0])

    def work(turn):
        write(tmp_path, versions[turn % 2])
        return len(cotile.load(tmp_path))

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(work, range(12))) == {1}
    assert any(holds(tmp_path, files) for files in versions)
