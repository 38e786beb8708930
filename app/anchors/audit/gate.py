"""Limits on an audit's shares, for a CI job."""

from dataclasses import dataclass
from fractions import Fraction

from ...errors import QueryError
from ...words import score
from ..assignment import Verdict
from .figures import Figures


@dataclass(frozen=True)
class GateResult:
    verdict: str
    share: float
    limit: float
    passed: bool
    message: str


@dataclass(frozen=True)
class Gate:
    """A limit on the share of objects with one verdict: at most, or else at least."""

    verdict: Verdict
    limit: Fraction
    at_most: bool

    def check(self, figures: Figures) -> GateResult:
        """With no object to judge, it fails: a filter that selects nothing must not pass a job."""
        count, limit = figures.verdicts[self.verdict], float(self.limit)
        if figures.objects == figures.verdicts[Verdict.DROPPED]:
            message = "Failed: there is no object that training keeps. Check the filter and recipe."
            return GateResult(self.verdict, 0, limit, False, message)
        share = Fraction(count, figures.objects)
        passed = share <= self.limit if self.at_most else share >= self.limit
        message = (
            f"{'Passed' if passed else 'Failed'}: {score(100 * float(share), [100 * limit])}% of "
            f"objects are {self.verdict} ({count:,} of {figures.objects:,}), and the "
            f"{'most' if self.at_most else 'least'} allowed is {100 * limit:g}%."
        )
        return GateResult(self.verdict, float(share), limit, passed, message)


def parse_gates(max_unreachable: str | None, min_matched: str | None) -> list[Gate]:
    """Read the limits that are given, each as a fraction or a percentage."""
    gates = []
    if max_unreachable is not None:
        gates.append(Gate(Verdict.UNREACHABLE, _share(max_unreachable), at_most=True))
    if min_matched is not None:
        gates.append(Gate(Verdict.MATCHED, _share(min_matched), at_most=False))
    return gates


def _share(text: str) -> Fraction:
    """Read a decimal exactly, so that a share which equals its limit passes."""
    number = text.strip().removesuffix("%")
    try:
        share = Fraction(repr(float(number))) / (100 if "%" in text else 1)
    except ValueError:
        share = Fraction(-1)
    if not 0 <= share <= 1:
        raise QueryError(f"{text!r} is not a share. Give one from 0 to 1, as 0.02, or write 2%.")
    return share
