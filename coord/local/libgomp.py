"""Give this virtual environment conda-forge's OpenMP, on a Linux that lacks one.

`make` runs it, so that the demo needs no root. OpenMP otherwise comes with the compiler.
"""

import ctypes
import subprocess
import sys
import sysconfig
from pathlib import Path

from coord.base import environment
from coord.local.redis_binary import INSTALLER

LIBRARY = "libgomp.so.1"


def main() -> None:
    try:
        ctypes.CDLL(LIBRARY)
    except OSError:
        _install(Path(sys.prefix, "openmp"))


def _install(prefix: Path) -> None:
    print(f"This machine has no OpenMP: installing conda-forge's into {prefix}.")
    subprocess.run(environment.python_command(INSTALLER, "libgomp", str(prefix)), check=True)
    library = max(prefix.glob(f"lib/{LIBRARY}*"))
    # Python runs this file when it starts, and LightGBM then finds the library loaded.
    start_up_file = Path(sysconfig.get_path("purelib"), "openmp.pth")
    start_up_file.write_text(f"import ctypes; ctypes.CDLL({str(library)!r})\n")


if __name__ == "__main__" and sys.platform == "linux":
    main()
