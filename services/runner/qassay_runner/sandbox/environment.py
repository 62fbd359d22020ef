"""The only environment variables that scripts see."""

import os
import site
from pathlib import Path

from qsolve.sim import sim_threads

_LOCATE_PACKAGES = ("DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH")
# Kernels round differently, so a run gives its local result only if it chooses as the user did.
# These are whole names, since a prefix such as `MKL_` could also match a secret.
_CHOOSE_KERNELS = (
    *("GLIBC_TUNABLES", "LD_HWCAP_MASK"),
    *("OPENBLAS_CORETYPE", "OPENBLAS_BLOCK_FACTOR", "OPENBLAS_L2_SIZE"),
    *("BLIS_ARCH_TYPE", "BLIS_MODEL_TYPE", "FLEXIBLAS"),
    *("MKL_CBWR", "MKL_DEBUG_CPU_TYPE", "MKL_ENABLE_INSTRUCTIONS", "MKL_VML_MODE"),
    *("MKL_INTERFACE_LAYER", "MKL_THREADING_LAYER"),
    *("NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"),
    *("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "NUMBA_DISABLE_INTEL_SVML"),
    *("NUMBA_DISABLE_JIT", "NUMBA_OPT", "NUMBA_LOOP_VECTORIZE", "NUMBA_SLP_VECTORIZE"),
    *("ATEN_CPU_CAPABILITY", "FBGEMM_ENABLE_INSTRUCTIONS"),
    *("ONEDNN_MAX_CPU_ISA", "ONEDNN_CPU_ISA_HINTS", "ONEDNN_DEFAULT_FPMATH_MODE"),
    *("DNNL_MAX_CPU_ISA", "DNNL_CPU_ISA_HINTS", "DNNL_DEFAULT_FPMATH_MODE"),
    *("XLA_FLAGS", "JAX_ENABLE_X64", "JAX_DEFAULT_MATMUL_PRECISION"),
)
_INHERITED = (*_LOCATE_PACKAGES, *_CHOOSE_KERNELS)


def clean_environment(home: Path) -> dict[str, str]:
    """Returns the zygote's environment. Each child then moves its home to its scratch folder."""
    # Packages installed with `pip --user` lie under the real home.
    user_site = (
        {"PYTHONUSERBASE": site.getuserbase()}
        if site.ENABLE_USER_SITE
        else {"PYTHONNOUSERSITE": "1"}
    )
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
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
        # JAX would start several threads for each core, and no card can be opened here.
        "PJRT_NPROC": "1",
        "JAX_PLATFORMS": "cpu",
        # A confined process cannot read the CPU quota for itself.
        "QSOLVE_SIM_THREADS": str(sim_threads()),
        "QISKIT_PARALLEL": "FALSE",
    }
