"""What the benchmarks need to know of a way to run a workload."""

import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .process import Run
from .programs import Program


@dataclass(frozen=True)
class Job:
    program: Program
    calls: int
    output: Path  # where the tool may write its trace; does not exist yet


class Tool(ABC):
    """A tracer with fixed options. It launches the workload and observes that process alone."""

    name: str
    records: str  # what the trace holds of each call
    executable: str
    events_per_call = 1
    # A tool that stops the process gets this many times fewer calls, to finish in about the same time.
    slowness = 1

    def present(self) -> bool:
        return shutil.which(self.executable) is not None

    @abstractmethod
    def command(self, job: Job) -> list[str]:
        """The command line that runs the job."""

    def recorded(self, job: Job, run: Run) -> int | None:
        """How many events reached the trace; None if the tool keeps none. Raises Failure if it is wrong."""
        return None


def count_lines(path: Path, text: bytes) -> int:
    with path.open("rb") as lines:
        return sum(text in line for line in lines)
