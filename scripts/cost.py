"""Prints the calculation in docs/cost.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass

# List prices, and counts of requests. A test holds these to the report command's, and the counts to a function's.
GB_SECOND_X86, INVOCATION = 0.000_016_666_7, 0.20 / 1e6
S3_WRITE, S3_READ, GLUE_REQUEST, UPLOAD_EVENT = 0.005 / 1e3, 0.0004 / 1e3, 1 / 1e6, (1 + 3 * 0.40) / 1e6
BATCH_WRITES, BATCH_READS, BATCH_GLUE_REQUESTS, OBJECT_WRITES, OBJECT_READS, FILE_WRITES = 3, 3, 2, 1, 3, 2

DPU_HOUR, CORES_IN_DPU, LEAST_DPU_SECONDS, FIREHOSE_GB = 0.44, 4, 2 * 60, 0.029 + 0.018
DAY, MB, GIB, PART = 86_400, 1e6, 1 << 30, 8 << 20
LINK, CORE, MEGABYTES_PER_CORE = 78 * MB, 400 * MB, 1769
MEMORY_SIZE, WINDOW, MOST_IN_BATCH, MAXIMUM_CONCURRENCY = 1024, 10, 500, 10
PREFIX_WRITES, PREFIX_READS = 3500, 5500
BATCH_ROUND_TRIPS, OBJECT_ROUND_TRIPS = 12, 3 / 16
# Assumed.
ROUND_TRIP, OUTPUT_SHARE, GATHERERS = 0.030, 0.25, 5


@dataclass(frozen=True)
class Day:
    name: str
    volume: float
    object_size: float

    @property
    def objects(self) -> float:
        return self.volume / self.object_size

    @property
    def batches(self) -> float:
        gathered = self.objects / DAY * WINDOW / GATHERERS
        return self.objects / max(1, min(gathered, MOST_IN_BATCH, GIB // self.object_size))

    @property
    def writes(self) -> float:
        parts = math.ceil(self.volume * OUTPUT_SHARE / self.batches / PART)
        # A multipart upload also starts and completes.
        further = parts + 1 if parts > 1 else 0
        return self.batches * (BATCH_WRITES + FILE_WRITES + further) + self.objects * OBJECT_WRITES

    @property
    def reads(self) -> float:
        # The first two ranges of a large source are shorter, and make one part between them.
        further = math.ceil(self.object_size / PART) if self.object_size > PART else 0
        return self.batches * BATCH_READS + self.objects * (OBJECT_READS + further)

    def seconds(self, megabytes: int = MEMORY_SIZE) -> float:
        work = max(self.volume * (1 + OUTPUT_SHARE) / LINK, self.volume / CORE * MEGABYTES_PER_CORE / megabytes)
        return work + (self.batches * BATCH_ROUND_TRIPS + self.objects * OBJECT_ROUND_TRIPS) * ROUND_TRIP

    def parts(self, megabytes: int = MEMORY_SIZE) -> tuple[float, float, float]:
        return (
            self.seconds(megabytes) * megabytes / 1024 * GB_SECOND_X86 + self.batches * INVOCATION,
            self.writes * S3_WRITE + self.reads * S3_READ,
            self.batches * BATCH_GLUE_REQUESTS * GLUE_REQUEST + self.objects * UPLOAD_EVENT,
        )

    def glue_job(self, core: float) -> float:
        dpu_seconds = max(self.volume / core / CORES_IN_DPU, 24 * LEAST_DPU_SECONDS)
        return dpu_seconds / 3600 * DPU_HOUR + self.objects * S3_READ


VOLUMES = {"1 GB": 1e9, "1 TB": 1e12, "100 TB": 1e14}
DAYS = [Day(f"{name} in {size} MB", volume, size * MB) for name, volume in VOLUMES.items() for size in (1, 100)]


def dollars(amount: float) -> str:
    return "< $0.001" if amount < 0.001 else f"${amount:,.{0 if amount >= 10 else 2 if amount >= 0.1 else 3}f}"


def share(fraction: float) -> str:
    return "< 1%" if fraction < 0.01 else f"**{fraction:.0%}**" if fraction > 1 else f"{fraction:.0%}"


def table(corner: str, rows: dict[str, Callable[[Day], str]]) -> str:
    lines = [[corner, *(day.name for day in DAYS)], *([name, *map(cell, DAYS)] for name, cell in rows.items())]
    header, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([header, "|---|" + "--:|" * len(DAYS), *body])


COSTS = table(
    "A day of",
    {
        "Batches, and so files": lambda day: f"{day.batches:,.0f}",
        "Lambda": lambda day: dollars(day.parts()[0]),
        "S3 requests": lambda day: dollars(day.parts()[1]),
        "Glue requests and events": lambda day: dollars(day.parts()[2]),
        "**Inlay**": lambda day: f"**{dollars(sum(day.parts()))}**",
        "Inlay, with `MemorySize=512`": lambda day: dollars(sum(day.parts(512))),
        "Glue job, at 400 MB/s a core": lambda day: dollars(day.glue_job(CORE)),
        "Glue job, at 20 MB/s a core": lambda day: dollars(day.glue_job(20 * MB)),
        "Firehose, records of 5 KB": lambda day: dollars(day.volume / GIB * FIREHOSE_GB),
        "Firehose, records of 1 KB": lambda day: dollars(5 * day.volume / GIB * FIREHOSE_GB),
    },
)
LIMITS = table(
    "Share used of",
    {
        "`MaximumConcurrency`, 10": lambda day: share(day.seconds() / DAY / MAXIMUM_CONCURRENCY),
        "A prefix's 3,500 writes a second": lambda day: share(day.writes / DAY / PREFIX_WRITES),
        "A prefix's 5,500 reads a second": lambda day: share(day.reads / DAY / PREFIX_READS),
        "A region's 1,000 functions": lambda day: share(day.seconds() / DAY / 1000),
    },
)

if __name__ == "__main__":
    print(COSTS, LIMITS, sep="\n\n")
