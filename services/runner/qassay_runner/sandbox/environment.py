"""The only environment variables that scripts see."""

import os
import site
from pathlib import Path

_LOCATE_PACKAGES = ("DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH")


def clean_environment(home: Path) -> dict[str, str]:
    """Returns the zygote's environment. Each child then moves its home to its scratch folder."""
    # Packages installed with `pip --user` lie under the real home.
    user_site = (
        {"PYTHONUSERBASE": site.getuserbase()}
        if site.ENABLE_USER_SITE
        else {"PYTHONNOUSERSITE": "1"}
    )
    return {
        **{name: os.environ[name] for name in _LOCATE_PACKAGES if name in os.environ},
        **user_site,
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        # A script that loops over a set of strings builds the same circuit on every replica.
        "PYTHONHASHSEED": "0",
        # Otherwise each thread reserves 64 MiB of the memory limit.
        "MALLOC_ARENA_MAX": "1",
        "MPLBACKEND": "Agg",
        # Listing the system's fonts takes a new process and many seconds.
        "MPL_IGNORE_SYSTEM_FONTS": "1",
        "NUMBA_NUM_THREADS": "1",
        "QISKIT_PARALLEL": "FALSE",
    }
