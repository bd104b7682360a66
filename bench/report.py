"""Figures and targets as text. None stands for a figure that could not be measured."""

from dataclasses import dataclass
from typing import Callable, Sequence

MB = 1_000_000

Unit = Callable[[float | None], str]


def unit(pattern: str, scale: float = 1) -> Unit:
    return lambda value: "-" if value is None else pattern.format(value * scale)


number = unit("{:,.0f}")
nanoseconds = unit("{:,.0f} ns")
milliseconds = unit("{:,.1f} ms", 1e3)  # takes seconds
megabytes = unit("{:,.2f} MB", 1 / MB)  # takes bytes
percent = unit("{:.1%}")
times = unit("{:,.2f}x")


def ratio(top: float | None, bottom: float | None) -> float | None:
    return None if top is None or not bottom else top / bottom


def excess(value: float | None, base: float | None) -> float | None:
    return None if value is None or base is None else value - base


@dataclass(frozen=True)
class Target:
    work: str
    goal: str
    measured: str
    met: bool | None
    # For a ratio that rests on single-stepping being dear, as it is under a hypervisor.
    only_in_vm: bool = False

    def missed(self, in_vm: bool) -> bool:
        return self.met is False and (in_vm or not self.only_in_vm)

    def verdict(self, in_vm: bool) -> str:
        if self.met is None:
            return "not measured"
        if self.met:
            return "met"
        return "MISSED" if self.missed(in_vm) else "for VMs only"


def at_most(work: str, value: float | None, limit: float, show: Unit, only_in_vm: bool = False) -> Target:
    met = None if value is None else value <= limit
    return Target(work, f"at most {show(limit)}", show(value), met, only_in_vm)


def under(work: str, value: float | None, limit: float, show: Unit, only_in_vm: bool = False) -> Target:
    met = None if value is None else value < limit
    return Target(work, f"under {show(limit)}", show(value), met, only_in_vm)


def over(work: str, value: float | None, limit: float, show: Unit) -> Target:
    return Target(work, f"over {show(limit)}", show(value), None if value is None else value > limit)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> None:
    """Prints Markdown that also reads well as text. The first `labels` columns align left."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * width if i < labels else "-" * (width - 1) + ":" for i, width in enumerate(widths)]
    print(f"\n## {title}\n")
    for row in (header, rule, *rows):
        cells = [cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        print(f"| {' | '.join(cells)} |", flush=True)
