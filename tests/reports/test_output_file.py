import errno
import os

import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.reports.output_file import check_output, check_output_directory, create_directory_atomic, write_atomic


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o644)
    return path


def test_output_is_owner_only(existing_file):
    write_atomic(existing_file, ["糖\r\n", "b"])
    assert existing_file.read_bytes() == "糖\r\nb".encode()
    assert existing_file.stat().st_mode & 0o777 == 0o600


def test_no_file_is_linked_before_the_write_completes(existing_file):
    def generate_until_interrupt():
        yield "x" * 100_000
        assert list(existing_file.parent.iterdir()) == [existing_file]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_atomic(existing_file, generate_until_interrupt())
    assert existing_file.read_text() == "old"


def test_full_disk_error_names_the_output_and_leaves_it_unchanged(existing_file, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_fsync)
    with pytest.raises(OSError, match=r"No space.*out\.csv"):
        write_atomic(existing_file, ["new"])
    assert list(existing_file.parent.iterdir()) == [existing_file] and existing_file.read_text() == "old"


def test_input_is_refused_as_output_through_any_link(existing_file, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "link.csv"
    link.symlink_to(existing_file)
    for output, source in [
        (existing_file, existing_file),
        (link, existing_file),
        (existing_file, link),
        (existing_file, existing_file.parent),
        (existing_file, link.parent),
    ]:
        with pytest.raises(InputError, match="is an input"):
            check_output(output, ["missing.txt", source])


def test_missing_parent_and_directory_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        check_output(tmp_path / "missing" / "out.csv", [])
    with pytest.raises(InputError, match="not a regular file"):
        check_output(tmp_path, [])


def test_directory_appears_only_when_complete(tmp_path):
    output_directory = tmp_path / "brat"
    with pytest.raises(KeyboardInterrupt), create_directory_atomic(output_directory) as directory:
        (directory / "a.txt").write_text("a")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []

    output_directory.mkdir()
    check_output_directory(output_directory)
    with create_directory_atomic(output_directory) as directory:
        (directory / "a.txt").write_text("a")
    assert sorted(tmp_path.rglob("*")) == [output_directory, output_directory / "a.txt"]
    assert output_directory.stat().st_mode & 0o777 == 0o700
    with pytest.raises(InputError, match="not an empty directory"):
        check_output_directory(output_directory)
