"""A workflow's way from a client's folder to a server's."""

import os

import pytest

from qassay.files.workflow_files import read_workflow
from qassay.v1.workflow_pb2 import Workflow, WorkflowFile
from qassay_engine.errors import QassayError
from qassay_wire.workflow_files import write_workflow
from support.lint_workflows import AWS_KEY, CLEAN, Link, padding, write


def test_files_arrive_whole_but_secrets_links_pipes_and_caches_do_not(tmp_path):
    (tmp_path / "private").write_text("outside text")
    changes = {
        "data/é \\.bin": bytes(range(256)),
        "empty": "",
        "src/.env": AWS_KEY,
        "link": Link(str(tmp_path / "private")),
        ".git/config": "version control",
    }
    home, away = write(tmp_path / "home", changes), tmp_path / "away"
    os.mkfifo(home / "pipe")
    workflow = read_workflow(home)
    assert workflow == read_workflow(home / "qsolve.yaml")
    for text in (AWS_KEY, "outside text", "private", "version control", "pipe"):
        assert text.encode() not in workflow.SerializeToString()

    write_workflow(workflow, away)
    for name in (*CLEAN, "data/é \\.bin", "empty"):
        assert (away / name).read_bytes() == (home / name).read_bytes()
    assert (away / "src/.env").read_bytes() == bytes(len(AWS_KEY))
    assert ((away / "link").is_symlink(), (away / "link").exists()) == (True, False)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"huge.bin": 1 << 36}, "E011 .* 'huge.bin'"),
        (padding(5001), "E011 .* 'data'"),
        ({os.fsdecode(b"caf\xe9"): ""}, "not UTF-8"),
    ],
    ids=["bytes", "files", "name"],
)
def test_a_folder_that_cannot_be_sent_is_refused_with_its_cause(tmp_path, changes, words):
    with pytest.raises(QassayError, match=words):
        read_workflow(write(tmp_path, changes))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(QassayError, match=r"Cannot read .*gone"):
        read_workflow(tmp_path / "gone")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        *(([{"path": p}], "could leave") for p in ("../a", "a/../../b", "", "a//b", "./a", "a\0")),
        ([{"path": "{root}/a"}], "could leave"),
        ([{"path": "a" * 256}], "255 bytes"),
        ([{"path": "a/" * 32 + "b"}], "32 parts"),
        ([{"path": "/".join(["a" * 250] * 5)}], "1,024 bytes"),
        ([{"path": "src/__pycache__/a.pyc"}], "no part of a workflow"),
        ([{"path": "a"}, {"path": "a", "link": True}], "twice"),
        ([{"path": "a", "link": True}, {"path": "a/b"}], "both a file and a folder"),
        ([{"path": "a/b"}, {"path": "a"}], "both a file and a folder"),
        ([{"path": "a", "withheld_bytes": -1}], "negative"),
        ([{"path": "a", "withheld_bytes": 32 << 20}, {"path": "b", "content": b"1"}], "32 MiB"),
        ([{"path": f"{k}/a"} for k in range(2501)], "5,000 files and folders"),
    ],
)
def test_a_bad_message_is_refused_before_anything_is_written(tmp_path, files, words):
    sent = [WorkflowFile(**file | {"path": file["path"].format(root=tmp_path)}) for file in files]
    with pytest.raises(QassayError, match=words) as refusal:
        write_workflow(Workflow(files=[WorkflowFile(path="fine"), *sent]), tmp_path / "a" / "b")
    assert (refusal.value.code, list(tmp_path.iterdir())) == ("invalid_request", [])
