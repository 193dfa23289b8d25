"""Real processes, racing and killed at random, while sources are overwritten and a column widens."""

import random
import subprocess
import time

import pytest


@pytest.mark.parametrize("seed", range(3))
def test_killed_runs_then_one_clean_run_give_exact_rows(lake, seed):
    chance = random.Random(seed)
    current = {}

    def overwrite(source, turn):
        value = "7" if turn < 10 else chance.choice(["7", "2.50"] + ["word"] * (turn > 20))
        rows = [
            {"id": f"{source}-{turn}-{n}", "k": chance.choice("abcd"), "v": value}
            for n in range(chance.randint(1, 200))
        ]
        text = "id,k,v\n" + "".join("row {id},{k},{v}\n".format(**row) for row in rows)
        lake.put(f".{source}", text).rename(lake.folder / f"in/{source}.csv")
        current[source] = rows

    for source in range(12):
        overwrite(source, 0)
    lake.write_job(partition_by=["k"])
    running, killed = [], 0
    for turn in range(1, 50):
        overwrite(chance.randrange(12), turn)
        command = [lake.inlay, "run", "jobs.yaml", "--threads", "1"]
        running.append(subprocess.Popen(command, cwd=lake.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        time.sleep(chance.uniform(0, 0.06))
        while len(running) > chance.randint(1, 3):
            victim = running.pop(chance.randrange(len(running)))
            victim.kill()
            killed += victim.wait() < 0
    for process in running:
        process.kill()
        process.wait()
    lake.put("last.csv", "id,k,v\nrow last,a,word\n")
    lake.run(partition_by=["k"])

    expected = [row | {"id": f"row {row['id']}"} for rows in current.values() for row in rows]
    expected.append({"id": "row last", "k": "a", "v": "word"})
    assert killed > 0
    assert sorted(lake.rows(), key=lambda row: row["id"]) == sorted(expected, key=lambda row: row["id"])
    assert not [
        file
        for folder in ("pending", "staging")
        for file in lake.path.glob(f"_inlay/{folder}/**/[!.]*")
        if file.is_file()
    ]
