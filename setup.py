"""Builds the Cython kernels. Everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("cytepool", "_ext")
BOUNDS_CHECKS = os.environ.get("CYTEPOOL_BOUNDS_CHECKS") == "1"

# A fused multiply-add rounds differently, so results would depend on the processor.
# Without traps and errno the compiler may vectorize comparisons and roots, which changes no value.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv", "-g0"]

extensions = [
    Extension(
        f"cytepool._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=[str(KERNELS)],
        depends=[(KERNELS / "vector.h").as_posix()],
        extra_compile_args=["/O2", "/fp:precise"] if sys.platform == "win32" else FLAGS,
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if BOUNDS_CHECKS else "build/unchecked",
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDS_CHECKS,
            "initializedcheck": BOUNDS_CHECKS,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    # Never reuse a kernel that was compiled with the other setting of the switch.
    options={"build_ext": {"force": True}},
)
