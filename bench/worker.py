"""Times one peer on one task, in a process of its own: `worker.py TASK_JSON RUNS CUTOFF` prints the best seconds."""

import importlib
import json
import shutil
import sys
import time

from peers import Task


def main() -> None:
    task, runs, cutoff = Task(**json.loads(sys.argv[1])), int(sys.argv[2]), float(sys.argv[3])
    peer = importlib.import_module(f"peers.{task.peer}")
    work = getattr(peer, task.work, None)
    if work is None:
        print("null")
        return
    peer.prepare(task)
    times = []
    for _ in range(runs):
        shutil.rmtree(task.lake, ignore_errors=True)
        start = time.perf_counter()
        work(task)
        times.append(time.perf_counter() - start)
        if times[0] > cutoff:
            break
    print(min(times))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
