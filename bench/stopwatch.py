"""Runs a command and prints its seconds and peak resident KiB.

A child's `ru_maxrss` starts from its parent's, so the harness, which holds DuckDB, can't measure its own children.
This bare interpreter stands between them, and the floor falls to its few megabytes.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss}")
    if status:
        sys.exit(f"(exit status {os.waitstatus_to_exitcode(status)})")
