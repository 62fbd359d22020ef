"""Commands name a folder that cannot be written and its setting, and `doctor` agrees."""

import errno
import json
import os
import shutil
import subprocess
import tempfile

import pytest

import qassay
from qassay_cli import doctor
from qassay_engine import compiling
from qassay_server.temporary_folder import temporary_folder_error
from support.servers import QASSAY, outside_environment, start_server

# As on a machine where no folder can be written. Permissions would not stop root.
NO_TEMPORARY_FOLDER = "import os, tempfile\n" + (
    "tempfile._candidate_tempdir_list = lambda: [os.environ['TMPDIR']]"
)


def command(*arguments, **variables):
    environment = outside_environment() | {name: str(value) for name, value in variables.items()}
    return subprocess.run([*QASSAY, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "arguments",
    [["doctor"], ["analyze", __file__], ["serve", "runner", "--grpc-port=0"]],
    ids=lambda arguments: arguments[0],
)
def test_a_command_with_no_temporary_folder_names_it(tmp_path, arguments):
    (tmp_path / "sitecustomize.py").write_text(NO_TEMPORARY_FOLDER)
    done = command(*arguments, PYTHONPATH=tmp_path, TMPDIR=tmp_path / "absent")
    said = done.stdout + done.stderr
    assert done.returncode == 1 and "Traceback" not in said
    assert f"{tmp_path}/absent is full or cannot be written" in said and "set TMPDIR" in said


def test_a_server_that_loses_its_temporary_folder_names_it(tmp_path):
    (tmp_path / "qsolve.yaml").touch()
    with start_server() as server:
        shutil.rmtree(folder := server.folder / "tmp")
        with (
            qassay.Client(server.grpc_address, token=server.token) as client,
            pytest.raises(qassay.QassayError, match=f"{folder} is full.*TMPDIR"),
        ):
            client.lint_workflow(tmp_path)


def test_only_a_lack_of_room_is_blamed_on_a_folder_that_works():
    assert temporary_folder_error(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    assert not temporary_folder_error(OSError(errno.EMFILE, os.strerror(errno.EMFILE)))


def test_a_workers_unexplained_failure_is_blamed_on_a_folder_that_does_not_work(
    tmp_path, monkeypatch
):
    unexplained = qassay.QassayError("worker_error", "It is our fault.")
    assert not temporary_folder_error(unexplained)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert temporary_folder_error(unexplained).code == "storage_limit"
    assert not temporary_folder_error(qassay.QassayError("no_circuit", "There is none."))


def test_doctor_says_where_kernels_go_when_the_chosen_folder_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    done = command("doctor", "--json", NUMBA_CACHE_DIR=tmp_path / "file" / "cache")
    report = json.loads(done.stdout)
    (note,) = report["notes"]
    assert f"{tmp_path}/file/cache (Not a directory)" in note and "NUMBA_CACHE_DIR" in note
    assert f"kept in {report['folders']['kernels']} instead" in note
    assert not report["missing"]


def test_doctor_misses_a_cache_if_no_folder_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(compiling, "cache_folders", lambda: [tmp_path / "file"])
    missing = []
    assert doctor._kernel_folder(missing, notes=[]) is None
    assert f"{tmp_path}/file" in missing[0] and "NUMBA_CACHE_DIR" in missing[0]
