"""Limits on the share of objects with some result, which pass or fail a job in CI."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from ..errors import QueryError
from ..words import score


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

    verdict: str
    limit: Fraction
    at_most: bool

    def check(self, counts: Mapping[str, int]) -> GateResult:
        """With no object to judge, it fails: a filter that selects nothing must not pass a job."""
        count, objects, limit = counts[self.verdict], sum(counts.values()), float(self.limit)
        if objects == counts["dropped"]:
            message = "Failed: there is no object that training keeps. Check the filter and recipe."
            return GateResult(self.verdict, 0, limit, False, message)
        share = Fraction(count, objects)
        passed = share <= self.limit if self.at_most else share >= self.limit
        message = (
            f"{'Passed' if passed else 'Failed'}: {score(100 * float(share), [100 * limit])}% of "
            f"objects are {self.verdict.replace('-', ' ')} ({count:,} of {objects:,}), and the "
            f"{'most' if self.at_most else 'least'} allowed is {100 * limit:g}%."
        )
        return GateResult(self.verdict, float(share), limit, passed, message)


def parse_gates(most: Mapping[str, str | None], least: Mapping[str, str | None]) -> list[Gate]:
    """Read the limits that are given for each verdict, as fractions or percentages."""
    return [
        Gate(verdict, _share(text), at_most)
        for limits, at_most in ((most, True), (least, False))
        for verdict, text in limits.items()
        if text is not None
    ]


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
