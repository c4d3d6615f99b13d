from datetime import date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.engine.values import dates
from tests.engine.running import column, context_for, refusal, rows


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('t"2024-02-29"', "2024-02-29 00:00:00 UTC"),
        ('t"2024-02-29T01:00:00.5+02:00"', "2024-02-28 23:00:00.500 UTC"),
        ('t"May 26, 2021, 12:49 AM PDT"', "2021-05-26 07:49:00 UTC"),
        *(
            (f't"2024-03-01 12:00{zone}"', "2024-03-01 09:00:00 UTC")
            for zone in (" UTC+03:00", " UTC +03:00", " GMT+0300", "GMT+3", " MSK +0300", " +03:00 (GMT)", " PM+0300")
        ),
        ('t"01-MAR-2024 12:00 GMT-5"', "2024-03-01 17:00:00 UTC"),
        ('t"2024-03-01 12:00 EST-0500"', "2024-03-01 17:00:00 UTC"),
        ('t"1701011200"', "2023-11-26 15:06:40 UTC"),
        ('t"1701011200250"', "2023-11-26 15:06:40.250 UTC"),
        ('t"1701011200250000000"', "2023-11-26 15:06:40.250 UTC"),
        ('t"202403011230"', "2024-03-01 12:30:00 UTC"),
        ('t"20240301123005"', "2024-03-01 12:30:05 UTC"),
        ('t"03/04/2012"', "2012-03-04 00:00:00 UTC"),
        ('t"2024-01-31" + d"1 month"', "2024-02-29 00:00:00 UTC"),
        ('d"36h" + t"2023-12-31"', "2024-01-01 12:00:00 UTC"),
        ('t"2024-03-31" - d"1mo 1d"', "2024-02-28 00:00:00 UTC"),
        ('t"2024-01-01" - t"2024-01-03 00:00:01"', "-P2DT1S"),
        ('d"1y, 2 weeks and 1.5 ms"', "R12MO P14DT0.001500S"),
        ('d"1M 1m"', "R1MO PT60S"),
        ('d"90"', "PT90S"),
        ('2 * d"3d" * 2 / 8 - d"12h"', "P1D"),
        ('d"10d" > d"9d"', True),
        ('$datetime_month0(t"2024-03-09") + $datetime_day(t"2024-03-09")', 11),
        ('("1 week" as Duration) as String', "P7D"),
    ],
)
def test_an_expression_on_dates_has_the_calendars_value(expression, value):
    assert column(f"rel q({expression})") == [value]


@pytest.mark.parametrize("expression", ['t"9999-12-31" + d"1d"', 'd"1d" / 0', '"soon" as DateTime'])
def test_a_date_with_no_value_gives_no_row(expression):
    assert column(f"rel q({expression})") == []


@pytest.mark.parametrize(
    "literal",
    [
        *('t"May 6"', 't"4:00pm"', 't"2024-02-30"', 't"17010112000"', 'd"3 parsecs"', 'd"1d 5"', 'd""'),
        *(f't"2024-01-01 10:00 {zone}"' for zone in ("IST", "MSK+3", "EST+5")),
    ],
)
def test_a_partial_or_ambiguous_literal_is_refused(literal):
    assert f"this is not a {'DateTime' if literal[0] == 't' else 'Duration'}" in refusal(f"rel q({literal})")


def test_types_that_later_rules_settle_choose_the_operator():
    program = """
        rel q(b - a) = span(a, b)
        rel span(a, a + n) = start(a) and wait(n)
        rel start(x) = x == t"2024-01-01"
        rel wait(x) = x == d"2d"
    """
    assert column(program) == ["P2D"]
    assert "for `+`" in refusal('rel q(t"2024-01-01" + t"2024-01-02")')


def test_durations_sort_by_length():
    program = 'rel p = {d"10d", d"9d", d"-1d", d"1h"}\nrel q = max(x: p(x))'
    assert column(program, "p") == ["-P1D", "PT3600S", "P9D", "P10D"]
    assert column(program) == ["P10D"]


def test_python_may_give_strings_or_its_own_dates():
    context = context_for("type p(DateTime, Duration)\nrel q(y, m, d) = p(t, n) and datetime_ymd(t + n, y, m, d)")
    east = timezone(timedelta(hours=9))
    given = [("2020-01-01", "1y"), (date(2022, 1, 1), timedelta(1)), (datetime(2023, 1, 1, tzinfo=east), "P0D")]
    context.add_facts("p", given)
    context.run()
    assert context.relation("q") == [(2021, 1, 1), (2022, 1, 2), (2022, 12, 31)]


def test_a_csv_file_may_hold_dates(tmp_path):
    (tmp_path / "p.csv").write_text("2024-05-01,2 days\n")
    program = f'@file("{(tmp_path / "p.csv").as_posix()}")\ntype q(DateTime, Duration)'
    assert rows(program) == [("2024-05-01 00:00:00 UTC", "P2D")]
    (tmp_path / "p.csv").write_text("13/05/2024,1d\n05/05/2024,1d\n01/05/2024,2 days\n")
    assert "p.csv:3: '01/05/2024' may have its day or its month first" in refusal(program)


@given(st.datetimes(), st.datetimes())
def test_written_dates_keep_their_order_and_distance(first, second):
    early, late = dates.to_date_time(first), dates.to_date_time(second)
    assert (early < late) == (first < second)
    assert dates.shifted(early, dates.between(late, early)) == dates.to_date_time(late) == late
