"""What the environment can change.

GLIM                  the binary under test (default: build/glim)
GLIM_TEST_ENGINE      for the tests that choose none (default: bpf); some are about BPF, and fail with ptrace
GLIM_TEST_GO          colon-separated go executables (default: the one on PATH)
GLIM_TEST_RUST        colon-separated rustc executables (default: the one on PATH)
GLIM_TEST_REAL        a directory with etcd, etcdctl and the redis programs; their tests skip without it
GLIM_TEST_DEBIAN      a directory into which Debian packages were unpacked; their tests skip without it
GLIM_TEST_SIGNATURES  how many signatures to generate, over all builds (default: 1000)
GLIM_TEST_BUILDS      run each test on only this many builds of a program (default: all)
GLIM_TEST_SEED        seeds the signatures, the expressions and the corruption of files (default: 1)
GLIM_TEST_CACHE       where built programs are kept between runs (default: they are not kept)
GLIM_TEST_PREBUILT=1  never compile: the programs are in the cache, from a run with --build-only
GLIM_TEST_SLOW        multiplies every time limit
GLIM_TEST_NO_SKIPS=1  a skipped test fails
GLIM_TEST_IN_GUEST=1  set by scripts/guest: tests marked guest_only may watch the whole machine
"""

import os
import shutil
from pathlib import Path


def _setting(name, default=""):
    return os.environ.get(name) or default


E2E = Path(__file__).resolve().parents[1]
FIXTURES = E2E / "fixtures"

GLIM = Path(_setting("GLIM", E2E.parents[1] / "build" / "glim")).resolve()
GO = [path for path in _setting("GLIM_TEST_GO", shutil.which("go") or "").split(":") if path]
RUST = [path for path in _setting("GLIM_TEST_RUST", shutil.which("rustc") or "").split(":") if path]
REAL = _setting("GLIM_TEST_REAL")
DEBIAN = _setting("GLIM_TEST_DEBIAN")
SIGNATURES = int(_setting("GLIM_TEST_SIGNATURES", "1000"))
BUILDS = int(_setting("GLIM_TEST_BUILDS", "1000"))
ENGINE = _setting("GLIM_TEST_ENGINE", "bpf")
SEED = _setting("GLIM_TEST_SEED", "1")
CACHE = _setting("GLIM_TEST_CACHE")
PREBUILT = _setting("GLIM_TEST_PREBUILT") == "1"
NO_SKIPS = _setting("GLIM_TEST_NO_SKIPS") == "1"
IN_GUEST = _setting("GLIM_TEST_IN_GUEST") == "1"

_CMAKE_CACHE = GLIM.parent / "CMakeCache.txt"
CAN_BE_PACKAGED = _CMAKE_CACHE.exists() and "GLIM_SANITIZE:BOOL=OFF" in _CMAKE_CACHE.read_text()

# Seconds until a wait counts as a hang. It is no target for speed.
PATIENCE = 60 * float(_setting("GLIM_TEST_SLOW", "1"))
