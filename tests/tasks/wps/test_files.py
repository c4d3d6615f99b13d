import csv
import io
import json
import re
import sys
import zipfile

import openpyxl
import pytest

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps import limits
from compgen_scl.tasks.wps.files import FieldNames, parse_problems, parse_unsolved, read_problems, read_unsolved
from compgen_scl.tasks.wps.problems import Unsolved

PEARS = "Ann has 5 pears, and eats 2. How many are left?"
EUROS = "Zoë has 4.50€. She spends 2€ on “tea”. How much is left?"
EXPECTED = [(PEARS, 3), (EUROS, 2.5)]


def line(**fields):
    return json.dumps({"text": PEARS, "answer": 3} | fields)


def table(*rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def splits(content, name="problems", **fields):
    return parse_problems(content.encode() if isinstance(content, str) else content, name, FieldNames(**fields))


def read(content, name="problems", **fields):
    return [(problem.text, problem.answer) for problem in splits(content, name, **fields)[None]]


def answers(*written, text=PEARS):
    return [answer for _, answer in read(table(["text", "answer"], *([text, each] for each in written)))]


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def asdiv(*problems):
    elements = (
        f'<Problem ID="p{i}" Grade="1"><Body>{text[: text.index(" How")]}</Body>'
        f"<Question>{text[text.index('How') :]}</Question>"
        f"<Solution-Type>Subtraction</Solution-Type><Answer>{answer}</Answer></Problem>\n"
        for i, (text, answer) in enumerate(problems)
    )
    return f'<?xml version="1.0"?>\n<Corpus><ProblemSet>{"".join(elements)}</ProblemSet></Corpus>'


def records(header, *rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def elements(*rows):
    items = ("".join(f"<{name}>{value}</{name}>" for name, value in record.items()) for record in records(*rows))
    return f"<?xml version='1.0'?><set><item>{'</item><item>'.join(items)}</item></set>"


WRITERS = {
    "CSV": table,
    "JSON": lambda *rows: json.dumps({"data": records(*rows)}),
    "JSON Lines": lambda *rows: "\n".join(map(json.dumps, records(*rows))),
    "XML": elements,
    "a workbook": lambda *rows: workbook(One=rows),
}
HEADER = ["text", "answer"]
COLUMNS = {"text": [PEARS, EUROS], "answer": [3, 2.5]}
RECORDS = [{"text": text, "answer": answer} for text, answer in EXPECTED]
CLEAN = table(["text", "answer"], *EXPECTED)
FILES = {
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON Lines with a BOM and gaps": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "an array": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "an array in an object": json.dumps({"version": 2, "problems": RECORDS}),
    "other fields": json.dumps([each | {"question": "Why?", "quantities": [5], "format": "a"} for each in RECORDS]),
    "MAWPS": json.dumps([{"iIndex": 1, "sQuestion": text, "lSolutions": [str(answer)]} for text, answer in EXPECTED]),
    "SVAMP": json.dumps(
        [
            {"Body": text[: text.index(" How")], "Question": text[text.index("How") :], "Answer": x}
            for text, x in EXPECTED
        ]
    ),
    "placeholders": table(
        ["Question", "Numbers", "Answer", "Body"],
        [PEARS.replace("5", "number1").replace("2", "number0"), "2.0  5.0", "3.0", "Ann has number1 pears"],
        [EUROS.replace("4.50", "number0"), "4.50", "2.5", "Zoë has number0€."],
    ),
    "columns": json.dumps(COLUMNS),
    "columns as pandas writes them": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "records by id": json.dumps(dict(zip("ab", RECORDS, strict=True))),
    "records beside metadata": json.dumps({"authors": [{"name": "Al"}], "data": {"problems": RECORDS}}),
    **{
        f"{text} and {answer} in {kind}": write([text, answer], *EXPECTED)
        for text, answer in [("input", "target"), ("question", "final_ans"), ("question", "result")]
        for kind, write in WRITERS.items()
    },
    "generic names beside the usual ones": json.dumps(
        {"input": "May", "result": "ok", "data": [each | {"input": "Be brief.", "result": 9} for each in RECORDS]}
    ),
    "GSM8K": json.dumps([{"question": text, "answer": f"So 9-1=<<9-1=8>>8.\n#### {x}"} for text, x in EXPECTED]),
    "ASDiv": asdiv(*((text, f"{answer} (left)") for text, answer in EXPECTED)),
    "XML in UTF-16": asdiv(*EXPECTED).encode("utf-16"),
    "XML attributes": "<set>" + "".join(f'<problem answer="{x}">{text}</problem>' for text, x in EXPECTED) + "</set>",
    "a workbook": workbook(
        Notes=[["Made in May"]], Week=[[], [None, "Answer", "Text"], *([None, x, text] for text, x in EXPECTED)]
    ),
    "a sheet for each week": workbook(One=[HEADER, EXPECTED[0]], Two=[HEADER, EXPECTED[1]]),
    "a Markdown table": "| text | answer |\n|---|--:|\n" + "".join(f"| {text} | {x} |\n" for text, x in EXPECTED),
    **{
        f"a column of numbers called {name}, beside {other}": table(
            [name, other, "Answer"], *([f"{label}{i}", *each] for i, each in enumerate(EXPECTED))
        )
        for name, other, label in [
            ("Question #", "Problem", ""),
            ("Question #", "Question", ""),
            ("Question", "Problem", "Question "),
            ("Text", "Question", "Chapter "),
            ("Context", "Question", "Unit 3 review sheet "),
        ]
    },
    **{
        f"the story in {name} and the question apart": table(
            [name, "question", "answer"], *([*text.replace(" How", "|1. How").split("|"), x] for text, x in EXPECTED)
        )
        for name in ("text", "problem", "context")
    },
    "the question in both columns": table(
        ["text", "question", "answer"], *([text, text[text.index("How") :], x] for text, x in EXPECTED)
    ),
    "numbered cells": table(HEADER, [f"1: {PEARS}", 3], [f"2 - {EUROS}", 2.5]),
    "CSV": CLEAN,
    "TSV": table(["text", "answer"], *EXPECTED, delimiter="\t"),
    "decimal commas": "sep=;\n" + table(["text", "answer"], [PEARS, "3,00"], [EUROS, "2,5 €"], delimiter=";"),
    "header case": table([" ANSWER ", "", "Question:"], *([answer, "", text] for text, answer in EXPECTED)),
    "a title and empty rows": table(["Question", "", ""], [], ["text", "answer", ""], ["", "", ""], *EXPECTED, [" "]),
    "a repeated header": table(["text", "answer"], EXPECTED[0], ["text", "answer"], EXPECTED[1]),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "old Mac line ends": CLEAN.replace("\r\n", "\r"),
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_problems(kind):
    assert read(FILES[kind]) == EXPECTED


@pytest.mark.parametrize("kind", WRITERS)
def test_unknown_fields_are_listed_and_can_then_be_named(kind):
    rows = ([*text.replace(" How", "|How").split("|"), x] for text, x in EXPECTED)
    content = WRITERS[kind](["Stem", "ask", "gold"], *rows)
    with pytest.raises(InputError, match=r'it has "Stem", "ask", "gold"\. .* --text-field'):
        read(content)
    with pytest.raises(InputError, match=r'"gold"\. .* --answer-field'):
        read(content, text="stem", question="ask")
    assert read(content, text=("stem", "other"), question="ask", answer="gold") == EXPECTED


@pytest.mark.parametrize("kind", WRITERS)
def test_a_named_field_replaces_the_usual_one_even_if_it_is_misspelt(kind):
    content = WRITERS[kind](["text", "answer", "checked"], *([text, 0, x] for text, x in EXPECTED))
    assert read(content, answer="checked") == EXPECTED
    with pytest.raises(InputError, match="--answer-field"):
        read(content, answer="chekced")


@pytest.mark.parametrize(
    "content",
    [
        *(table(HEADER, [PEARS, answer]) for answer in ("?", "see the back page", "1.250", "1e99")),
        f'text,answer\n"{PEARS}",3, or maybe 4',
        line(answer=[1, 2]),
        line(Answer=4),
        json.dumps({"text": [PEARS], "answer": [3, 4]}),
    ],
    ids=lambda content: content[-20:],
)
def test_an_unusable_answer_does_not_stop_a_problem_from_being_solved(content):
    assert [(each.text, each.answer) for each in parse_unsolved(content.encode(), "a")] == [(PEARS, None)]


@pytest.mark.parametrize("row", [f"{PEARS},3", "How many are left if Tom had 1,200 and lost 5?"])
def test_a_text_that_a_comma_cuts_is_not_taken_for_an_unusable_answer(row):
    with pytest.raises(InputError, match=r"row 2: .* put double quotes"):
        parse_unsolved(f"text,answer\n{row}".encode(), "a")


def test_splits_and_ids_are_kept_in_the_order_of_the_file():
    content = "\n".join([line(split="year 3", id=7), line(split="Train."), line(split="year 3", id=7)])
    assert {split: [problem.id for problem in problems] for split, problems in splits(content).items()} == {
        "year 3": ["7", "7 (line 3)"],
        "train": ["line:2"],
    }


def test_the_arrays_of_an_object_are_its_splits():
    assert list(splits(json.dumps({"train": RECORDS, "hard": RECORDS}))) == ["train", "hard"]


def test_an_accent_typed_in_two_ways_makes_one_split():
    assert list(splits(line(split="\u00e9t\u00e9") + "\r" + line(split="e\u0301te\u0301"))) == ["été"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["$3.50", "-2", "\u22122", "1 1/2", "1E+03", "twelve", ".5"], [3.5, -2, -2, 1.5, 1000, 12, 0.5]),
        (["1,234.5", "1.234,5", "1\u00a0234,5", "1'234.5"], [1234.5] * 4),
        (["1,250", "0.5"], [1250, 0.5]),
        (["1,250", "0,5"], [1.25, 0.5]),
        (["1.250", "0,5"], [1250, 0.5]),
        (["1,250"], [1250]),
        (["5 (plums)", "5 plums", "5kg", "$5.00 each", "five red plums.", "5 (cm^2)", "5 m²", "5 km/h"], [5] * 8),
        (["2 dozen eggs", "1.5 million people", "1 1/2 cups", "-3 degrees"], [24, 1.5e6, 1.5, -3]),
        (["2,5 kg", "1.250 kg", "So 2.\n#### 1,250", r"It is $\boxed{7}$."], [2.5, 1250, 1250, 7]),
    ],
)
def test_answers_are_read_as_spreadsheets_write_them(written, expected):
    assert answers(*written) == expected


@pytest.mark.parametrize(("written", "text"), [("1.250", PEARS), ("1,250", EUROS)])
def test_an_answer_that_could_be_read_two_ways_is_refused(written, text):
    with pytest.raises(InputError, match=rf"row 2: the answer {written} could be 1250 or 1\.25"):
        answers(written, text=text)
    assert answers("1.2500", text=text) == [1.25]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"text": "Ann', "invalid JSON"),
        ('{"text": "Ann has 5.",', "invalid JSON at the end of the line"),
        ("12", "12 is not a record"),
        ("[" * 100_000, "invalid JSON"),
        (line(text="\ud800"), "surrogate"),
        ('{"answer": 3}', '"text" is missing'),
        ('{"text": "Ann has 5."}', '"answer" is missing'),
        ('{"text": "Ann has 5.", "answer": 3, "Answer": 4}', '"answer" is given twice'),
        (line(text="  "), '"text" is missing or empty'),
        (line(text=5), '"text" must be'),
        ("// Week 2", "no comments"),
        (f"{line()},", "one comma too many"),
        (line(text="a " * 2501), "limit of 5,000"),
        (line(text="5 pens, " * 51), "limit of 50"),
        (line(text="Ann has number0 and number1.", numbers=[4]), "no number for number1"),
        (line(answer=[1, 2]), "2 answers"),
        *((line(answer=x), '"answer" must be a number') for x in ("some pears", "2-Jan", "50%", "9" * 5000, "1e999")),
        *((line(answer=x), '"answer" must be a number') for x in ("5 or six", "5k", "50 per cent", "2 h 30 min")),
        *((line(answer=x), '"answer" must be a number') for x in ("3 R2", "5 (or 6)", "3 hundreds", "4 pm", "2nd")),
        (line(text="Tom has 5", question="He eats 2. How many are left?"), '"text" has a number, but is as short'),
        (line(question="How many did Bo eat?"), '"text" and "question" ask different questions'),
        (line(text="Ann has 5 and eats 2.", query="How many are left?"), 'the question seems to be in "query"'),
        (line(text="How many are left?", stem="Ann has 5 and eats 2."), 'the story seems to be in "stem"'),
        *((line(answer=x), '"answer" must be a number') for x in (True, float("nan"), 1e300, 10**400, {})),
        (line(id=[1]), '"id" must be'),
        (line(split="train"), "in all of them or in none"),
        (line(format=2), "upgrade"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_record_is_refused_with_its_file_and_line(bad, message):
    with pytest.raises(InputError, match=rf"problems\.jsonl, line 3: .*{re.escape(message)}"):
        splits(f"{line()}\n\n{bad}\n{line()}", "problems.jsonl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{CLEAN}{PEARS},3\n", "row 4: this row has 3 cells and the header 2; put double quotes"),
        (f'{CLEAN}"{PEARS},3\n', "row 4: bad quoting"),
        (f"{CLEAN}Ann has 5.\n", 'row 4: "answer" is missing'),
        (f"{CLEAN}Total,5.5\n", "row 4: 'Total' is no problem"),
        ("Week 1\ntext,score\n", 'row 2: the header has no column called "answer"'),
        (table(*EXPECTED), "add a header"),
        ("text,answer\n", "holds no problems"),
        ("\n", "holds no problems"),
        (json.dumps([*RECORDS, 7]), "item 3: 7 is not a record"),
        (b"PK\x03\x04", "no workbook that can be read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not text"),
        ("<?xml version='1.0'?>\n<a>Tom & Ann</a>", "line 2: invalid XML"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_a_bad_file_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        splits(content, "a.csv")


def test_a_file_past_the_limit_or_a_folder_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr(limits, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_problems(path)
    with pytest.raises(InputError, match="cannot read"):
        read_problems(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", f"{PEARS}\n{EUROS}\n"),
        ("paragraphs.txt", PEARS.replace(" are", "\nare") + "\n \n" + EUROS.replace(". ", ".\n")),
        ("column.csv", table(["Problem"], [PEARS], [EUROS])),
        ("strings.json", json.dumps([PEARS, EUROS])),
    ],
)
def test_problems_to_solve_need_no_answers(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert [(each.text, each.answer) for each in read_unsolved(tmp_path / name)] == [(PEARS, None), (EUROS, None)]


def test_problems_to_solve_keep_the_answers_that_they_have():
    content = table(["id", "text", "answer"], ["a", PEARS, 3], ["", EUROS, ""])
    assert parse_unsolved(content.encode(), "a") == [Unsolved("a", PEARS, 3), Unsolved("row:3", EUROS)]


@pytest.mark.parametrize("name", ["McÉwan", "ÅSA", "José\u2019s aunt"])
def test_any_name_survives_being_saved_on_windows(name):
    text = PEARS.replace("Ann", name)
    assert read(table(HEADER, [text, 3]).encode("cp1252")) == [(text, 3)]


ODD = {"prompt": PEARS, "answer": 3}


@pytest.mark.parametrize("split", ["test", "hard"])
@pytest.mark.parametrize("odd", [[ODD, *RECORDS], [ODD], [None, *RECORDS], [{"prompt": PEARS}], ODD, [[PEARS, 3]]])
def test_a_split_with_an_odd_record_is_refused_and_not_dropped(split, odd):
    with pytest.raises(InputError, match="item 3: "):
        splits(json.dumps({"train": RECORDS, split: odd}))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"train": COLUMNS, "hard": RECORDS}),
        json.dumps({"version": 1, "data": {"train": RECORDS, "hard": RECORDS}}),
        workbook(Train=[HEADER, *EXPECTED], hard=[HEADER, *EXPECTED]),
        re.sub(
            "<Corpus>(.*)</Corpus>", r'<a><train>\1</train><b split="hard">\1</b></a>', asdiv(*EXPECTED), flags=re.S
        ),
    ],
    ids=["columns", "nested", "sheets", "XML"],
)
def test_splits_are_read_in_any_layout(content):
    assert {split: len(problems) for split, problems in splits(content).items()} == {"train": 2, "hard": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(COLUMNS | {"answer": [3]}), '"text" and "answer" have different rows'),
        (workbook(One=[HEADER, *EXPECTED], Two=EXPECTED), 'the sheet "Two" has no column called "text"'),
        (workbook(One=[["id", "answer"], [1, 3]]), 'the sheet "One" has no column called "text"'),
        (workbook(One=[HEADER, *EXPECTED], Two=[HEADER, [PEARS]]), 'sheet "Two", row 2: "answer" is missing'),
        (asdiv(*EXPECTED).replace("<ProblemSet>", "<ProblemSet><Problem><P>a</P></Problem>"), 'item 1: "text" is'),
    ],
    ids=["columns", "headless sheet", "no text", "sheet", "XML"],
)
def test_no_part_of_a_file_is_passed_over(content, message):
    with pytest.raises(InputError, match=message):
        splits(content)


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx_reaching(cell):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = "text"
    return saved(book)


def ods(*rows):
    """Each row is how often it repeats, the empty cells that it starts with, and its texts."""
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{repeats}">'
        f'<table:table-cell table:number-columns-repeated="{empty}"/>'
        + "".join(
            f'<table:table-cell office:value-type="string"><text:p>{x}</text:p></table:table-cell>' for x in texts
        )
        + "</table:table-row>"
        for repeats, empty, texts in rows
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        spaces = 'xmlns:office="o" xmlns:table="t" xmlns:text="x"'
        archive.writestr("content.xml", f'<all {spaces}><table:table table:name="a">{body}</table:table></all>')
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xlsx_reaching("Z1000000"), "row 1,000,000 and column 26,"),
        (xlsx_reaching("XFD1048576"), "row 1,048,576 and column 16,384,"),
        (ods((1, 1, HEADER), (999_998, 1, []), (1, 25, ["x"])), "row 1,000,000 and column 26,"),
    ],
    ids=["xlsx", "its last cell", "ods"],
)
def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_loaded(content, message, monkeypatch):
    monkeypatch.setattr("compgen_scl.tasks.wps.files.workbooks.CalamineWorkbook", None)
    with pytest.raises(InputError, match=message):
        splits(content)


def test_far_cells_that_are_empty_or_in_a_hidden_sheet_do_no_harm():
    book = openpyxl.load_workbook(io.BytesIO(workbook(One=[HEADER, *EXPECTED], Old=[])))
    book["One"]["Z1000000"].number_format = "0.00"
    book["Old"]["Z1000000"], book["Old"].sheet_state = "x", "hidden"
    assert read(saved(book)) == EXPECTED
    assert read(ods((1, 1, HEADER), *((1, 1, row) for row in EXPECTED), (10**6, 1000, []))) == EXPECTED


@pytest.mark.parametrize(("number", "format"), [(1e12, "[h]:mm:ss"), (-1e300, "yyyy-mm-dd")])
def test_a_date_that_overflows_is_refused_with_its_row(number, format):
    book = openpyxl.load_workbook(io.BytesIO(workbook(One=[[], HEADER, *EXPECTED])))
    book["One"]["C4"], book["One"]["C4"].number_format = number, format
    with pytest.raises(InputError, match='sheet "One", row 4: a cell is formatted as a date'):
        splits(saved(book))


STAMPS = "Tom had 1200 stamps and got 350. How many now?"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"text,answer,notes\n{STAMPS},1,550", "row 2: the answer may be 1550"),
        (f"text,answer,page\n{STAMPS},1,550\n{STAMPS},1550,7", "row 2: the answer may be 1550"),
        (
            "text,answer,by\nHow many in 2 rows of 3?,6,Al\nHow much are 5 at $310?,$1,550",
            "row 3: the answer may be 1550",
        ),
        ("text,answer,page\nHow much is half of 4?,2,1\nHow much is half of 5?,2,5,", "row 3: the answer may be 2.5"),
        ("text,answer,page\nAl has 4.5 kg and eats 2. How much is left?,2,5", "row 2: the answer may be 2.5"),
        ("text,answer,notes\nTom had 1,200,and he got 350. How many now?", "row 2: .* put double quotes"),
    ],
)
def test_a_number_cut_in_two_by_its_comma_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        splits(rows)


def test_a_column_of_numbers_after_the_answer_is_no_part_of_it():
    assert read(table(["text", "answer", "page"], [PEARS, 3, 101], [PEARS, 3, 5])) == [(PEARS, 3)] * 2


def test_asdiv_problems_with_other_answers_are_left_out_aloud(caplog):
    assert read(asdiv((PEARS, "Ann"), (PEARS, "3 (pears)"), (PEARS, "3:30"))) == [(PEARS, 3)]
    assert "left out 2 of 3 problems" in caplog.text


@pytest.mark.slow
def test_parquet_is_read(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.table(COLUMNS), tmp_path / "a")
    content = (tmp_path / "a").read_bytes()
    assert read(content) == EXPECTED
    with pytest.raises(InputError, match="damaged Parquet file"):
        read(content[:-9])


def parquet_of(**columns):
    pyarrow, parquet, file = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet"), io.BytesIO()
    parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def test_parquet_columns_that_python_cannot_hold_stop_nothing():
    pyarrow = pytest.importorskip("pyarrow")
    times = pyarrow.array([10**18 + 1, 10**18 + 2], pyarrow.timestamp("ns"))
    nested = pyarrow.StructArray.from_arrays([times], ["written"])
    assert read(parquet_of(**COLUMNS, id=times, written=times, about=nested)) == EXPECTED
    with pytest.raises(InputError, match='it has "written"'):
        read(parquet_of(written=times))


@pytest.mark.parametrize("is_categorical", [False, True])
def test_a_value_that_parquet_stores_once_counts_each_time_towards_the_limit(is_categorical, monkeypatch):
    texts = pytest.importorskip("pyarrow").array([PEARS * 100] * 1000)
    content = parquet_of(text=texts.dictionary_encode() if is_categorical else texts, answer=[3] * 1000)
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read(content)


def test_parquet_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="install pyarrow"):
        read(b"PAR1")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("question_number.csv", [(2, 17), (2, 17), (2, 5)]),
        ("text_and_question.csv", [(4, 7), (2, 12), (2, 4)]),
        ("numbered.txt", [(2, None)] * 3),
        ("worksheet_wrapped.txt", [(2, None)] * 2),
        ("columns.json", [(2, 17)]),
        *((name, [(2, 5)]) for name in ("answer_with_unit.jsonl", "worked_answer.jsonl", "problems.xml")),
    ],
)
def test_the_shared_files_give_their_quantities_and_answers(shared, name, expected):
    problems = read_unsolved(shared / "faults" / "files" / name)
    assert [(len(re.findall(r"\d+", each.text)), each.answer) for each in problems] == expected
    assert all(each.text.endswith("?") for each in problems)


@pytest.mark.parametrize(("name", "place"), [("dropped_split.json", "item 2"), ("unquoted_thousands.csv", "row 2")])
def test_the_ambiguous_shared_files_are_refused_with_the_place(shared, name, place):
    with pytest.raises(InputError, match=f"{name}, {place}: "):
        read_problems(shared / "faults" / "files" / name)
