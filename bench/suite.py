"""What every suite is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path

from inputs import Inputs


@dataclass(frozen=True)
class Setup:
    inlay: Path
    inputs: Inputs
    peers: list[str]
    cores: int
    runs: int


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    # Inlay failed, or its output was wrong.
    has_failed: bool = False

    def fail(self, note: str) -> None:
        self.has_failed = True
        self.notes.append(f"FAILED: {note}")

    def markdown(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = [
            "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
            for row in [self.header, rule, *self.rows]
        ]
        return "\n".join([*lines, "", *(f"- {note}" for note in self.notes)]).rstrip()


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{0 if size >= 1e7 else 1}f}"
