"""Print a figure beside its target, and say whether that holds."""


def at_least(what: str, figure: float, target: float) -> bool:
    return _tell(what, figure, f"at least {target:g}", figure >= target)


def at_most(what: str, figure: float, target: float) -> bool:
    return _tell(what, figure, f"at most {target:g}", figure <= target)


def _tell(what: str, figure: float, target: str, holds: bool) -> bool:
    print(
        f"{what}: {round(figure, 3):g} (target: {target}){'' if holds else ' MISSED'}", flush=True
    )
    return holds
