import gzip
import io
import os
import re
import shlex
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from coldaisle_models.files.tables import source
from coldaisle_models.files.tables.options import Column, ReadOptions
from coldaisle_models.files.tables.table import Table
from coldaisle_models.files.telemetry import file as telemetry
from coldaisle_models.files.telemetry.file import read_telemetry
from coldaisle_models.support.errors import InputError

NOON = 1768392000.0  # 2026-01-14T12:00:00Z
HEADER = "time,node,cpu_utilization,inlet_celsius,power_watts\n"
BODY = "1768392000,007,0.421,20.5,1393.5\n1768392060,NA,0.5,21,\n"
CLEAN = HEADER + BODY
ROWS = [(NOON, "007", 0.421, 20.5, 1393.5), (NOON + 60, "NA", 0.5, 21.0, None)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_telemetry(path, ReadOptions(tuple(map(Column.parse, columns)), **options))

    return read


def cases(**named):
    return [
        pytest.param(*(case if isinstance(case, tuple) else (case,)), id=name)
        for name, case in named.items()
    ]


def column(field, *values):
    return f"time,node,{field}\n" + "".join(f"{t},a,{value}\n" for t, value in enumerate(values))


@pytest.mark.parametrize(
    "content",
    cases(
        clean=CLEAN,
        gzipped=gzip.compress(CLEAN.encode(), mtime=0),
        semicolons=SEMICOLONS,
        separator_hint="sep=;\n" + SEMICOLONS,
        tabs=CLEAN.replace(",", "\t"),
        bom="\ufeff" + CLEAN,
        crlf=CLEAN.replace("\n", "\r\n"),
        no_last_line_break=CLEAN.rstrip(),
        other_headings="Time (UTC),NODE,CPU Utilization,inletCelsius,Power-Watts [W]\n" + BODY,
        spaces=CLEAN.replace(",", " , "),
        empty_rows="\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
        title='Hall "A", by time\n\n' + CLEAN,
        quoted=CLEAN.replace("007", '"007"').replace("20.5", ' "20,5"'),
        percent_signs=CLEAN.replace("0.421", "42.1%").replace(",0.5", ",50 %"),
        percent_heading=HEADER.replace("ation", "ation (%)")
        + BODY.replace("0.421", "42.1").replace(",0.5", ",50"),
        units=CLEAN.replace("20.5", "20.5 °C").replace("1393.5", "1393.5W"),
        other_units=CLEAN.replace("20.5", "68.9 °F").replace("1393.5", "1.3935 kW"),
        units_in_words=CLEAN.replace("20.5", "20.5 degrees C").replace("1393.5", "1393.5 Watts"),
        comma_in_a_heading=SEMICOLONS.replace("watts", "watts;note, if any"),
        invisible=CLEAN.replace("007", "\x1b[32m007\x1b[0m\u200b").replace("NA", "NA\0\0"),
        date_and_time="Date,"
        + CLEAN.replace("1768392000", "2026-01-14,12:00").replace("1768392060", "2026-01-14,12:01"),
        bars=CLEAN.replace(",", "|"),
        grouped=CLEAN.replace("1393.5", '"1,393.5"'),
        grouped_with_points=SEMICOLONS.replace("1393,5", "1.393,5"),
        grouped_with_spaces=SEMICOLONS.replace("1393,5", "1\u202f393,5"),
        no_value=CLEAN.replace(",\n", ",N/A\n"),
        last_empty_cell_left_out=CLEAN.replace(",\n", "\n"),
        repeated_rows=CLEAN + BODY,
        joined_files=CLEAN + CLEAN,
        a_row_for_each_field=CLEAN.replace(",1393.5", ",\n1768392000,007,,,1393.5"),
        extra_column=CLEAN.replace("\n", ',"a\nb"\n').replace('"a\nb"', "note", 1),
    ),
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content).frame.rows() == ROWS


@pytest.mark.parametrize(
    "written",
    [
        "1768392000.0",
        "1768392000000",
        "1768392000000000000",
        "2026-01-14T12:00:00Z",
        "2026-01-14 12:00",
        "2026-01-14T13:00:00.000+01:00",
        "2026-01-14 06:30:00 -0530",
        "2026-01-14 12:00:00 UTC",
        "2026/01/14 12:00:00",
        "20260114T120000Z",
        "20260114120000",
        "14.01.2026 12:00",
        "14/01/2026 12:00",
        "1/14/26 12:00 PM",
        "1/14/2026 12:00:00 AM -12:00",
        "Jan 14, 2026 1:00 pm +01",
        "Wed, 14 Jan 2026 12:00:00 GMT",
    ],
)
def test_every_spelling_of_a_time_gives_unix_seconds(read, written):
    assert read(f'time,node\n"{written}",a\n').frame["time"].to_list() == [NOON]


@pytest.mark.parametrize(
    ("content", "message"),
    cases(
        empty=("", "t.csv: the file is empty"),
        only_a_header=(HEADER, "no rows below the header"),
        no_node_column=(CLEAN.replace("node", "host"), "line 1: .* has no column node"),
        column_twice=("time,node,Node\n1,a,b\n", "line 1: two columns are node"),
        utf16=(CLEAN.encode("utf-16"), "not UTF-8"),
        cut_gzip=(gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut short"),
        cut_row=(CLEAN + "1768392120,NA,0.5,2", "line 4: .* is cut short"),
        no_node=(CLEAN.replace("NA", ""), "line 3, column node: the empty cell"),
        text=("\n" + CLEAN.replace(",21", ",hot"), "line 4, column inlet_celsius: 'hot' is not a"),
        bare_decimal_comma=(CLEAN.replace("20.5", "20,5"), "line 2: .* more cells"),
        open_quote=(CLEAN.replace("007", '"007'), "line 2: a quote"),
        stray_quote=(CLEAN.replace("007", '"007').replace("NA", '"NA"'), "line 2: a quote"),
        thousand_or_one=(CLEAN.replace("1393.5", '"1,393"'), "could be 1393 or 1.393"),
        one_or_thousand=(SEMICOLONS.replace("1393,5", "1.393"), "could be 1393 or 1.393"),
        percentages=(column("cpu_utilization", 0, 0.5, 42), "line 4, .*'42.0' looks like a perc"),
        fahrenheit=(column("inlet_celsius", 54, 68, 70), "line 2, .* looks like Fahrenheit"),
        kilowatts=(column("power_watts", 0.3, 0.4, 1.2), r"kilowatts.*'power_watts\[kW\]=power_w"),
        node_in_two_spellings=(CLEAN + "0,na,,,\n", "line 4, column node: 'na' is spelt 'NA' on l"),
        joined_in_another_order=(
            CLEAN + "time,node,inlet_celsius,cpu_utilization,power_watts\n0,a,20,0.5,300\n",
            "line 4: this header differs from that on line 1",
        ),
        utf16_without_a_mark=(CLEAN.encode("utf-16-le"), "not UTF-8"),
        latin1=(CLEAN.replace("NA", "Süd").encode("latin-1"), "not UTF-8"),
        contradiction=(CLEAN + "1768392000,007,,22,\n", "line 4, .*'22.0' contradicts line 2"),
        day_or_month=("time,node\n01/02/2026 10:00,a\n", "whether the day or the month is first"),
        both_orders=("time,node\n13/01/2026,a\n01/14/2026,a\n", "the day or the month"),
        no_such_day=("time,node\n2026-02-30 10:00,a\n", "'2026-02-30' is not a time"),
        named_zone=("time,node\n2026-01-14 12:00 CST,a\n", "line 2, column time: .* not a time"),
        spreadsheet_days=("time,node\n46036.5,a\n", "count of days"),
        nan_time=("time,node\nNaN,a\n", "'NaN' is not a time"),
    ),
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("inlet_celsius", [8, 20, 21, 22, 58], [-128, -47, 0, 4, 121, 127, 65535, "NaN"]),
        ("power_watts", [90, 12_000], [-1, 4.29e6, 65535, "inf"]),
        ("cpu_utilization", [0, 1], [-0.1, 1.2, 9223372036854775794]),
        ("perf_cycles", [0, 4e9], [-1, "inf"]),
    ],
)
def test_impossible_values_become_unknown_and_are_counted(read, field, good, bad):
    found = read(column(field, *good, *bad, ""))
    assert found.frame[field].to_list() == [*good, *[None] * (len(bad) + 1)]
    assert found.set_aside == {field: len(bad)}


def test_one_node_in_percent_is_set_aside_whole(read):
    shares = column("cpu_utilization", *[0.5] * 40)
    found = read(shares + "0,b,80\n1,b,0.8\n2,b,30\n")
    assert found.frame["cpu_utilization"].to_list() == [0.5] * 40 + [None] * 3


def test_a_load_average_is_no_share_and_is_left_out(read):
    notes = []
    found = read(column("cpu_utilization", *[0.5] * 8, 2.3, 7.8), note=notes.append)
    assert found.frame["cpu_utilization"].to_list() == [None] * 10
    assert "no share: cpu_utilization" in notes[0]


@pytest.mark.parametrize("heading", ["node_load1", "Load Average", "cpu_load_15", "ldavg-5"])
@pytest.mark.parametrize("loads", [(0.2, 0.6), (12, 40)])
def test_a_load_average_is_known_by_its_name_however_it_looks(read, heading, loads):
    notes = []
    found = read(column(heading, *loads), f"cpu_utilization={heading}", note=notes.append)
    assert found.frame["cpu_utilization"].to_list() == [None, None]
    assert notes == [f"Left out, as a load average is no share: '{heading}'"]


def test_no_power_is_kept_without_work_and_is_impossible_with_it(read):
    found = read("time,node,cpu_utilization,power_watts\n0,a,,0\n1,a,0,0\n2,a,0.5,0\n3,a,1,90\n")
    assert found.frame["power_watts"].to_list() == [0, 0, None, 90]
    assert found.set_aside == {"power_watts": 1}


@pytest.mark.parametrize("field", ["inlet_celsius", "supply_celsius"])
@pytest.mark.parametrize(
    ("readings", "believed"),
    cases(
        fahrenheit=([68, 70, 69], []),
        fahrenheit_at_a_hot_spot=([79, 82, 86], []),
        after_an_update=([21, 22, *[70, 71] * 5], [21, 22]),
        too_cold_for_fahrenheit=([50, 51], [50, 51]),
        hot_for_a_while=([21, 70, 71, 70, 21], [21, 70, 71, 70, 21]),
        hot_for_good=([21, 22, *[58, 59] * 5], [21, 22, *[58, 59] * 5]),
    ),
)
def test_a_node_in_fahrenheit_is_named_and_left_out_but_heat_is_not(
    read, field, readings, believed
):
    own = "".join(f"{3600 * hour},b,{value}\n" for hour, value in enumerate(readings))
    found = read(column(field, *[20, 21] * 10) + own)
    assert found.frame[field][20:].drop_nulls().to_list() == believed
    named = "Nodes that report Fahrenheit, left out: 'b'" in found.notes()
    assert named == (believed != readings)


@pytest.mark.parametrize(
    ("content", "columns"),
    cases(
        renamed=(
            "Timestamp,host,load,inlet_c,pwr\n" + BODY,
            "time=timestamp node=host cpu_utilization=load inlet_celsius=inlet_c power_watts=pwr",
        ),
        in_place_of_the_usual_one=(
            "time,host,cpu_utilization,inlet_celsius,power_watts,node\n" + BODY,
            "node=host",
        ),
        unit_in_the_heading=(
            "time,node,cpu_pct,inlet_f,Power(kW)\n1768392000,007,42.1,68.9,1.3935\n"
            "1768392060,NA,50,69.8,\n",
            "cpu_utilization=cpu_pct inlet_celsius=inlet_f power_watts=Power(kW)",
        ),
        unit_in_the_option=(
            CLEAN.replace("0.421", "42.1").replace(",0.5", ",50"),
            "cpu_utilization[%]=cpu_utilization",
        ),
        a_row_for_each_sensor=(
            "time,node,sensor,reading\n1768392000,007,cpu,0.421\n1768392000,007,Fan,0x01\n"
            "1768392000,007,Inlet,20.5 degrees C\n1768392000,007,Power,1393.5 Watts\n"
            "1768392060,NA,cpu,0.5\n1768392060,NA,Ambient,21\n1768392060,NA,Power,no reading\n",
            "cpu_utilization=cpu inlet_celsius=Inlet inlet_celsius=Ambient power_watts=Power",
        ),
    ),
)
def test_columns_under_other_headings_read_the_same(read, content, columns):
    assert read(content, *columns.split()).frame.rows() == ROWS


def test_a_column_for_each_node_is_read_with_a_star(read):
    grafana = (
        'sep=,\r\n"Time","a","b","a power","CRAC"\r\n0,20 °C,,1.20 kW,17\r\n60,21 °C,22 °C,,18'
    )
    found = read(grafana, "inlet_celsius=*", "power_watts=* power", "supply_celsius=CRAC").frame
    assert found.select(
        "time", "node", "inlet_celsius", "power_watts", "supply_celsius"
    ).rows() == [
        (0, "a", 20, 1200, 17),
        (0, "b", None, None, 17),
        (60, "a", 21, None, 18),
        (60, "b", 22, None, 18),
    ]


def test_a_node_whose_series_was_replaced_has_two_columns(read):
    found = read("Time,a,a\n0,20,\n60,,21\n", "inlet_celsius=*")
    assert found.frame.rows() == [(0, "a", 20), (60, "a", 21)]


@pytest.mark.parametrize(
    ("content", "nodes"),
    cases(
        renamed=("timestamp,Host Name,inlet_c,cpu1_c\n0,a,20,60\n", ["a"]),
        grafana=('"Time","host1","host2"\n0,20,20\n', ["host1", "host2"]),
        below_a_title=("Inlets by time\nDate,Server,Inlet Temp\n0,a,20\n", ["a"]),
        fahrenheit=("time,node,inlet_celsius\n0,a,68\n", ["a"]),
        sensors=("time,node,sensor,reading\n0,a,PSU1 Inlet,30\n0,a,System Inlet,20\n", ["a"]),
    ),
)
def test_the_options_that_a_refusal_suggests_read_the_file(read, content, nodes):
    with pytest.raises(InputError) as refusal:
        read(content)
    advice = re.search(r"( --column ('[^']*'|[^ .]+))+", str(refusal.value))[0]
    found = read(content, *shlex.split(advice)[1::2])
    assert found.frame.select("node", "inlet_celsius").rows() == [(node, 20) for node in nodes]


def test_a_file_of_one_machine_is_named_after_it(read):
    assert read("time,power_watts\n0,90\n", "node=").frame.rows() == [(0, "t", 90)]


@pytest.mark.parametrize(
    ("content", "option", "message"),
    [
        (CLEAN, "inlet_celsius=inlet_c", "no column 'inlet_c', which --column gives for inlet"),
        ("time,a\n0,20\n", "inlet_celsius=* inlet", r"no column like '\* inlet'"),
        (CLEAN, "inlet_celsius=inlet*", "there is a column for the node"),
        (CLEAN, "node=", "there is a column for the node"),
    ],
)
def test_an_option_that_does_not_fit_the_file_is_refused(read, content, option, message):
    with pytest.raises(InputError, match=message):
        read(content, option)


def clock_change(zone, start, step_seconds):
    """Rows in local time, whose power is their number."""
    first = int(datetime.fromisoformat(start).timestamp())
    times = range(first, first + 6 * 3600, step_seconds)
    rows = [
        f"{datetime.fromtimestamp(time, ZoneInfo(zone)):%F %T},{node},{100 + number}\n"
        for number, time in enumerate(times)
        for node in "ab"
    ]
    return rows, {(time, node, 100 + n) for n, time in enumerate(times) for node in "ab"}


@pytest.mark.parametrize("step_seconds", [300, 427, 3600])
@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Berlin", "2026-10-24T22:00Z"),
        ("America/Chicago", "2026-11-01T04:00Z"),
        ("Australia/Sydney", "2026-04-04T13:00Z"),
    ],
)
def test_local_time_across_the_clock_change_needs_its_zone(read, zone, start, order, step_seconds):
    rows, expected = clock_change(zone, start, step_seconds)
    content = "time,node,power_watts\n" + "".join(order(rows))
    with pytest.raises(InputError, match=r"clock change .* --timezone"):
        read(content)
    assert set(read(content, timezone=ZoneInfo(zone)).frame.rows()) == expected


def test_a_file_that_was_sorted_by_local_time_has_the_earlier_row_first(read):
    rows, expected = clock_change("Europe/Berlin", "2026-10-24T22:00Z", 300)
    content = "time,node,power_watts\n" + "".join(sorted(rows))
    assert set(read(content, timezone=ZoneInfo("Europe/Berlin")).frame.rows()) == expected


def test_a_zone_is_only_for_times_without_an_offset_and_must_have_them(read):
    berlin = ZoneInfo("Europe/Berlin")
    content = "time,node\n2026-01-14 13:00,a\n2026-01-14T12:00Z,b\n1768392000,c\n"
    assert read(content, timezone=berlin).frame["time"].to_list() == [NOON] * 3
    with pytest.raises(InputError, match=r"line 2, .* does not exist in Europe/Berlin"):
        read("time,node\n2026-03-29 02:30,a\n", timezone=berlin)


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


SHEET = [
    HEADER.strip().split(","),
    [datetime.fromisoformat("2026-01-14 12:00"), 7, 0.421, 20.5, 1393.5],
    [],
    [1768392060, "NA", 0.5, 21],
]


def test_a_workbook_reads_like_the_csv_file(read):
    book = workbook(cover=[["Hall A"]], readings=SHEET, old=SHEET[:2])
    book["old"].sheet_state = "hidden"
    book["readings"]["B2"].number_format = "000"
    book["readings"]["C1"] = "CPU utilization (%)"
    book["readings"]["C2"].number_format = book["readings"]["C4"].number_format = "0.0%"
    assert read(saved(book)).frame.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    cases(
        two_sheets=(saved(workbook(a=SHEET, b=SHEET)), "the sheets 'a', 'b' all have the columns"),
        bad_cell=(saved(workbook(a=[*SHEET, [0, "a", "much"]])), "line 5, column cpu_utilization"),
        cut_short=(saved(workbook(a=SHEET))[:-50], "no sound .xlsx workbook"),
        old_format=(b"\xd0\xcf\x11\xe0" + bytes(500), "is an .xls workbook"),
    ),
)
def test_a_workbook_that_cannot_be_read_for_sure_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("coldaisle_models.files.tables.workbook.WORKBOOK_MEBIBYTES", 1)
    content = saved(workbook(a=[*SHEET, *([f"{n}{' ' * 30_000}"] for n in range(40))]))
    assert len(content) < 2**20
    with pytest.raises(InputError, match="limit of 1 MiB, unpacked"):
        read(content)


@pytest.mark.parametrize("characters", range(30, 70, 3))
def test_where_the_pieces_of_a_file_end_changes_nothing(read, monkeypatch, characters):
    monkeypatch.setattr(source, "PIECE_CHARACTERS", characters)
    content = "time,node,note\n" + "".join(
        f'{day:02}/01/2026 12:00,a,"one\ntwo"\n\n' for day in range(10, 15)
    )
    found = read(content)
    assert found.frame["time"].to_list() == [NOON - 86400 * days for days in (4, 3, 2, 1, 0)]
    assert found.rows["line"].to_list() == [2, 5, 8, 11, 14]


def test_the_original_rows_match_the_parsed_ones_one_for_one(read, tmp_path):
    notes = []
    found = read("time;node;x\n1; a;é\n\n1; a;é\n0;b\n", note=notes.append)
    (batch,) = Table(tmp_path / "t.csv", telemetry.LAYOUT).batches()
    assert batch["cells"].to_list() == [["1", " a", "é"], ["1", " a", "é"], ["0", "b"]]
    assert found.rows.rows() == [(2, 1.0, "a"), (4, 1.0, "a"), (5, 0.0, "b")]
    assert [*notes, *found.notes()] == [
        "Ignored columns of t.csv: 'x'",
        "Rows that repeat a node and a time, counted once: 1",
    ]


def test_a_pipe_can_be_read():
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(gzip.compress(CLEAN.encode()))
    with os.fdopen(reading):
        assert read_telemetry(Path(f"/dev/fd/{reading}")).frame.rows() == ROWS


def test_the_limit_leaves_room_for_a_week_of_five_thousand_nodes():
    rows, limit = 5000 * 7 * 24 * 60, telemetry.LAYOUT.limit
    assert limit.lines > rows
    assert limit.mebibytes << 20 > 150 * rows


@pytest.mark.parametrize(
    ("filling", "message"),
    cases(
        lines=("\n" * 2000, "limit of 1,000 lines"),
        text=(("x" * 9999 + "\n") * 300, "1 MiB of text"),
        one_line=("x" * 3_000_000, "line 3: the line is longer"),
    ),
)
def test_too_much_inside_a_gzip_is_refused_before_any_row_is_parsed(
    read, monkeypatch, filling, message
):
    small = replace(telemetry.LAYOUT, limit=source.SizeLimit(lines=1000, mebibytes=1))
    monkeypatch.setattr(telemetry, "LAYOUT", small)
    monkeypatch.setattr(source, "PIECE_CHARACTERS", 100)
    with pytest.raises(InputError, match=message):
        read(gzip.compress(f"time,node\n,no time\n{filling}".encode()))
