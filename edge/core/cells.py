"""Numbers as people and spreadsheets write them in a cell."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_QUANTITY = re.compile(
    r"(?P<sign>[+-]?) ?(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>e[+-]?[0-9]+)?"
    r" ?(?P<unit>(?:[^\W\d_]|%).*)?",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[0-9]+([.,])?[0-9]*|([.,])[0-9]+")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]+)?")
_TYPOGRAPHY = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}０１２３４５６７８９．－", "--'0123456789.-"
)


class Quantity(NamedTuple):
    # Read with any lone point or comma as the decimal mark.
    value: float
    unit: str
    # Empty where it has none.
    decimal_mark: str
    group_mark: str
    # 1,234 and 1.234 are each a thousand to some and one to others.
    is_ambiguous: bool


def parse_quantity(text: str) -> Quantity | None:
    if not (match := _QUANTITY.fullmatch(" ".join(text.translate(_TYPOGRAPHY).split()))):
        return None
    digits = match["digits"]
    plain, grouped = _PLAIN.fullmatch(digits), _GROUPED.fullmatch(digits)
    if plain:
        decimal_mark, group_mark = plain[1] or plain[2] or "", ""
    elif grouped:
        decimal_mark, group_mark = grouped[2] or "", grouped[1]
    else:
        return None
    value = float(
        match["sign"] + digits.replace(group_mark, "").replace(",", ".") + (match["exponent"] or "")
    )
    is_ambiguous = bool(plain and grouped and not match["exponent"])
    return Quantity(value, match["unit"] or "", decimal_mark, group_mark, is_ambiguous)


def decimal_marks(quantities: Sequence[Quantity]) -> set[str]:
    """Those that the unambiguous ones show."""
    other = {".": ",", ",": "."}
    return {
        each.decimal_mark or other.get(each.group_mark, "") for each in quantities if not each.is_ambiguous
    } - {""}


def settler(column: Sequence[Quantity], sheet_marks: set[str]) -> Callable[[Quantity], float | None]:
    """Gives a number's value, or None if neither its column nor the sheet's decimal mark settles it."""
    marks, group_marks = decimal_marks(column), {each.group_mark for each in column}
    max_whole = max((abs(each.value) for each in column if not each.decimal_mark), default=0)

    def settle(quantity: Quantity) -> float | None:
        mark = quantity.decimal_mark
        if not quantity.is_ambiguous or marks == {mark}:
            return quantity.value
        as_grouped = round(1000 * quantity.value)
        # Among whole numbers, a decimal would not keep the zeros of 1.500.
        is_round = max_whole and as_grouped % 10 == 0
        if mark not in (marks or sheet_marks):
            return float(as_grouped) if mark in group_marks or (is_round and max_whole >= 100) else None
        # 1.125 may well follow 500 as a thousand.
        is_suspect = is_round or abs(as_grouped) <= 10 * max_whole
        return None if is_suspect or marks or len(sheet_marks) > 1 else quantity.value

    return settle
