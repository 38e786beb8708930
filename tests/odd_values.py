"""What a slip of the hand, a script or a damaged link puts where a number or a name belongs."""

from hypothesis import strategies as st

DIGITS = "9" * 5_000  # past the 4,300 that Python converts
KNOWN_ODD = [
    DIGITS,
    f"-{DIGITS}",
    f"0.{DIGITS}",
    "9" * 400,  # too large for a float
    str(2**63),
    "-1",
    "0",
    "nan",
    "inf",
    "1e-320",
    "²",  # a digit to `isdigit`, and none to `int`
    "",
    "\udcff",  # the byte 0xFF, as Python reads it from a command line
    "~nobody-here",
    "[",
]
# The places of a value inside a parameter that has a notation of its own.
NOTATIONS = {
    "set": ["matching.high={}", "levels.strides=[{}]", "resize.short={}", "about.title={}", "{}=1"],
    "sweep": ["{}..800", "640..{}", "640..800:{}"],
    "trial": ["1,1,{},5", "{},1,5,5"],
    "uses": ["0:{}"],
    "size": ["{}..", "..<{}"],
    "among": ["size={}", "category={}"],
    "tiles": ['[{{"item": {}}}]', '[{{"item": "1", "prediction": {}}}]', '[{{"item": "{}"}}]'],
}
NOTATIONS["versus_set"] = NOTATIONS["set"]

odd_values = st.one_of(
    st.sampled_from(KNOWN_ODD),
    st.integers().map(str),
    st.floats().map(str),
    st.binary(max_size=6).map(lambda raw: raw.decode(errors="surrogateescape")),
    st.text(max_size=6),
)


def spellings(name, value):
    """The value alone, and in each place of the parameter's notation."""
    return [value, *(each.format(value) for each in NOTATIONS.get(name, []))]
