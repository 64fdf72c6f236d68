"""The benchmark's results."""

from dataclasses import asdict, dataclass, field
from typing import Any

from .measure import Run


@dataclass(frozen=True)
class Row:
    """Its `speedup` is `reference` over `ours`, for memory as for time. A `target` is the least that it should be.

    Attributes:
        against: what the reference is.
        notes: peak memory, the floor, and the outputs' agreement.
    """

    name: str
    ours: float
    reference: float
    unit: str = "s"
    against: str = "stock MONAI"
    target: float | None = None
    notes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def timed(
        cls, name: str, ours: Run, rival: Run, target: float | None = None, against: str = "stock MONAI", **notes: Any
    ) -> "Row":
        notes = {"runs": ours.rounds, "our_mb": ours.megabytes, "reference_mb": rival.megabytes} | notes
        return cls(name, ours.seconds, rival.seconds, against=against, target=target, notes=notes)

    @property
    def speedup(self) -> float:
        return self.reference / self.ours

    def record(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if value is not None and name != "notes"}
        return {"name": self.name, "speedup": self.speedup} | fields | self.notes

    def __str__(self) -> str:
        verdict = ""
        if self.target:
            verdict = f", target {self.target:.3g}: {'met' if self.speedup >= self.target else 'MISSED'}"
        figures = f"{self.ours:.4g} {self.unit} against {self.reference:.4g} ({self.against})"
        notes = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in self.notes.items())
        return f"{self.name}\n    {self.speedup:.2f}x{verdict}; {figures}" + (f"\n    {notes}" if notes else "")
