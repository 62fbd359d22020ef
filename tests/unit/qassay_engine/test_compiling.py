"""The cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import qassay_engine

CALLER = """\
from qassay_engine.callee import answer
from qassay_engine.compiling import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = """\
from qassay_engine.compiling import inner

@inner
def answer():
    return {}
"""


def test_a_cached_kernel_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "qassay_engine"
    package.mkdir()
    for name in ("__init__.py", "compiling.py"):
        shutil.copy(Path(qassay_engine.__file__).with_name(name), package)
    (package / "caller.py").write_text(CALLER)
    program = "from qassay_engine.caller import ask; print(ask(), len(ask.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def answer_and_hits(answer):
        (package / "callee.py").write_text(CALLEE.format(answer))
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [answer_and_hits(answer) for answer in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
