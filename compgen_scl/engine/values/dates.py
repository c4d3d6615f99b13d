"""`DateTime` and `Duration`. As in scallopy, their Python values are strings: "2024-02-29 12:00:00 UTC", "P3DT60S".

Every function raises `ValueError` or `ArithmeticError` where there is no value.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction
from functools import lru_cache
from operator import ge, gt, le, lt
from typing import Any

from dateutil.relativedelta import relativedelta

_SECOND = 10**9
_DAY = 86_400 * _SECOND
_UNITS = {
    ("seconds", "secs"): _SECOND,
    ("minutes", "mins"): 60 * _SECOND,
    ("hours", "hrs"): 3_600 * _SECOND,
    ("days",): _DAY,
    ("weeks",): 7 * _DAY,
    ("months",): 2_629_746 * _SECOND,
    ("years", "yrs"): 12 * 2_629_746 * _SECOND,
    ("milliseconds", "msecs"): 10**6,
    ("microseconds", "usecs", "μsecs"): 10**3,
    ("nanoseconds", "nsecs"): 1,
}
"""Nanoseconds in each. A unit may be cut short, and then means the first that fits. A month is the mean one."""
_MONTH = _UNITS["months",]
_AMOUNT = re.compile(r"(-?\d{1,20}(?:\.\d{1,20})?)\s*([^\W\d]+)")
_WRITTEN = re.compile(r"(?:R(-?\d+)MO )?(-?)P(?=.)(?:(\d+)D)?(?:T(\d+(?:\.\d+)?)S)?")
_ZONES = {"UTC": 0, "GMT": 0, "UT": 0, "Z": 0, "EST": -5, "CST": -6, "MST": -7, "PST": -8}
_ZONES |= {"EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7}
"""The names that RFC 2822 defines. Others are ambiguous."""
_NAMED_OFFSET = re.compile(r"(?<![A-Za-z])([A-Z]{1,5})( *)([+-]\d[\d:]*)")
_UTC_AFTER_OFFSET = re.compile(r"(?<=\d) *\((?:UTC|GMT)\)\s*$")


def _by_length(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    return lambda left, right: compare(_parts(left), _parts(right)) if type(left) is type(right) else NotImplemented


class Duration(str):
    """Calendar months and an exact time, ordered by the months first."""

    __slots__ = ()
    __lt__, __le__, __gt__, __ge__ = map(_by_length, (lt, le, gt, ge))


def to_date_time(value: str | date) -> str:
    """The one way to write a moment, in which earlier moments sort first. With no time zone, it is in UTC."""
    moment = _parse_moment(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return f"{moment.isoformat(' ', 'seconds')}{_decimals(moment.microsecond * 1000)} UTC"


def to_duration(value: str | timedelta) -> Duration:
    if isinstance(value, timedelta):
        return _duration(0, value // timedelta(microseconds=1) * 1000)
    return _duration(*_parts(value))


def moment_of(date_time: str) -> datetime:
    return datetime.fromisoformat(date_time.removesuffix(" UTC"))


def shifted(date_time: str, duration: str, sign: int = 1) -> str:
    """Months move first, and a day that the new month lacks becomes its last."""
    months, nanoseconds = _parts(duration)
    moment = moment_of(date_time) + relativedelta(months=sign * months)
    return to_date_time(moment + sign * timedelta(microseconds=nanoseconds // 1000))


def between(later: str, earlier: str) -> Duration:
    return to_duration(moment_of(later) - moment_of(earlier))


def added(left: str, right: str, sign: int = 1) -> Duration:
    return _duration(*(own + sign * other for own, other in zip(_parts(left), _parts(right), strict=True)))


def scaled(duration: str, factor: int | Fraction) -> Duration:
    return _duration(*(int(part * factor) for part in _parts(duration)))


@lru_cache(4096)
def _parse_moment(text: str) -> datetime:
    # Other runs of digits are a date such as 20240229, perhaps with hours, minutes and seconds.
    if (digits := text.strip()).isdecimal() and len(digits) > 8 and len(digits) not in (12, 14):
        return _since_1970(digits)
    try:
        return datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        from dateutil import parser

        plain = _NAMED_OFFSET.sub(_offset_alone, _UTC_AFTER_OFFSET.sub("", text))
        # What the text leaves out comes from the default, so two defaults agree only on a whole date.
        first, second = (parser.parse(plain, default=datetime(n, n, n), tzinfos=_offset) for n in (4, 8))
    if first != second:
        raise ValueError(text)
    return first


def _since_1970(digits: str) -> datetime:
    """As upstream has it, 10 digits are seconds, 13 are milliseconds and 19 are nanoseconds."""
    if len(digits) not in (10, 13, 19):
        raise ValueError(digits)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(digits.ljust(16, "0")[:16]))


def _offset_alone(named: re.Match[str]) -> str:
    """Drop the name from "UTC+03:00". dateutil would reverse the sign as POSIX does, or after a space ignore it."""
    from dateutil import parser

    zone, gap, offset = named.groups()
    if _ZONES.get(zone) == 0:
        return f" {offset}"
    if gap or zone in ("AM", "PM", "T") or parser.parserinfo().month(zone):
        return named[0]
    # "MSK+3" may be three hours from Moscow or from UTC, so the offset must be the zone's own.
    if zone not in _ZONES or not re.fullmatch(rf"-0?{-_ZONES[zone]}(:?00)?", offset):
        raise ValueError(named[0])
    return f" {offset}"


def _offset(zone: str | None, offset: int | None) -> int | None:
    if zone is None or offset is not None:
        return offset
    if zone not in _ZONES:
        raise ValueError(zone)
    return _ZONES[zone] * 3600


@lru_cache(4096)
def _parts(text: str) -> tuple[int, int]:
    """Months and nanoseconds."""
    if written := _WRITTEN.fullmatch(text):
        length = int(written[3] or 0) * _DAY + int(Fraction(written[4] or 0) * _SECOND)
        return int(written[1] or 0), -length if written[2] else length
    text = re.sub(r"^\s*(-?\d+)\s*$", r"\1 seconds", text)
    if not _AMOUNT.search(text) or re.sub(r"[\s,]|\band\b", "", _AMOUNT.sub("", text)):
        raise ValueError(text)
    months = nanoseconds = 0
    for amount, unit in _AMOUNT.findall(text):
        size = _unit(unit)
        if size >= _MONTH and "." not in amount:
            months += int(amount) * (size // _MONTH)
        else:
            nanoseconds += int(Fraction(amount) * size)
    return months, nanoseconds


def _unit(written: str) -> int:
    start = "month" if written == "M" else written.lower()
    for names, size in _UNITS.items():
        if any(name.startswith(start) for name in names):
            return size
    raise ValueError(written)


def _duration(months: int, nanoseconds: int) -> Duration:
    if abs(months) >= 2**31 or abs(nanoseconds) >= 2**63 * 10**6:
        raise OverflowError
    days, rest = divmod(abs(nanoseconds), _DAY)
    seconds = f"T{rest // _SECOND}{_decimals(rest % _SECOND)}S" if rest or not days else ""
    exact = f"{'-' if nanoseconds < 0 else ''}P{f'{days}D' if days else ''}{seconds}"
    return Duration(f"R{months}MO {exact}" if months else exact)


def _decimals(nanoseconds: int) -> str:
    """None, or three, six or nine digits."""
    return re.sub(r"(000)+$", "", f".{nanoseconds:09}").removesuffix(".")
