import csv
import gzip
import io
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compgen_scl.engine import Context, CSVFileOptions, Limits, ScallopError
from compgen_scl.engine.analysis import inline_facts
from compgen_scl.engine.builtins.fact_files import splitting
from compgen_scl.engine.syntax import files
from tests.engine.running import context_for, refusal, rows

PERSON, PAIR, EDGE = "name: String, age: i32", "parent: String, child: String", "i32, i32"
PEOPLE = [("Lee, A", 30), ("Zoë", 4)]
CLEAN = '"Lee, A",30\nZoë,4\n'
TABS = "Lee, A\t30\nZoë\t4\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("facts")

    def load(content, columns=PERSON, options="", name="facts.csv", **settings):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ", ".join(filter(None, [f'"{(folder / name).as_posix()}"', options]))
        return rows(f"@file({arguments})\ntype q({columns})", **settings)

    return load


SAVED = {
    "clean": CLEAN,
    "padded": '\ufeff"Lee, A" , 30 \r\n\r\n,\r\n Zoë ,"4"  ,',
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": "Lee, A;30\nZoë;4",
    "tabs": TABS,
    "bars": "| name | age |\n|---|--:|\n| Lee, A | 30 |\n| Zoë | 4 |",
    "spaces": '"Lee, A"   30\nZoë 4',
    "Excel's separator line": "sep=;\nLee, A;30\nZoë;4",
    "a header": f"Name, AGE\n{CLEAN}",
    "a title and a note": f"People,\nSaved on,5 May\n,\nname,age\n{CLEAN}",
    "a title and no header": f"People\n\n{CLEAN}",
    "a repeated header": 'name,age\n"Lee, A",30\nname,age\nZoë,4',
    "an empty first column": ',name,age\n,"Lee, A",30\n,Zoë,4',
    "other columns": "id;name;town;age\n1;Lee, A;Rome;30\n2;Zoë;;\uff14",
    "comments": '# Who, and "how old\n"Lee, A",30\n#since May\nZoë,4\n#',
    "a comment on the columns": f"# The name and age of each\n{CLEAN}",
    "a header as a comment": f"# name,age\n{CLEAN}",
    "whole numbers with a point": '"Lee, A",3.0e1\nZoë,4.00',
    **{code: CLEAN.encode(code) for code in ("utf-16", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_facts_however_it_was_saved(load, way):
    assert load(SAVED[way]) == PEOPLE


@pytest.mark.parametrize("name", ["a.tsv", "a.facts", "A.TSV.GZ"])
def test_an_extension_says_that_tabs_divide_the_cells(load, name):
    content = b"a,b\tc\n"
    assert load(gzip.compress(content) if "GZ" in name else content, PAIR, name=name) == [("a,b", "c")]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("who;years\nLee, A;30\nZoë;4", 'deliminator=";", has_header=true'),
        (f"People,\n# Of May\nwho,years\n{CLEAN}", "has_header=true"),
        (f"# who,years\n{CLEAN}", "has_header=true"),
        (f"0,1\n{CLEAN}", "has_header=true"),
        ("People\nAge;id;Full Name\n30;1;Lee, A\n4;2;Zoë", 'fields=["full_name", "age"]'),
        (f"#Bo,7\n{CLEAN}", "has_comments=true"),
    ],
)
def test_options_say_what_the_file_does_not(load, content, options):
    assert load(content, options=options) == PEOPLE


@pytest.mark.parametrize(
    ("content", "columns", "options", "facts"),
    [
        ("parent,child\nAda,Bo", PAIR, "", [("Ada", "Bo")]),
        ("parent,child\nAda,Bo", PAIR, "has_header=false", [("Ada", "Bo"), ("parent", "child")]),
        ("Family,\nof,to\nAda,Bo", PAIR, "has_header=true", [("Ada", "Bo")]),
        ("# parent,child\nparent,child\nAda,Bo", PAIR, "", [("Ada", "Bo")]),
        ("#Cy,Di\nof,to\nAda,Bo", PAIR, "has_header=true, has_comments=true", [("Ada", "Bo")]),
        ("# Each name and age\nname, age\nAda, 3", PERSON, 'fields=["name", "age"]', [("Ada", 3)]),
        ("x,a\nb,a", "a: String, b: String", "", [("b", "a"), ("x", "a")]),
        ("age\nname", "name: String", "", [("age",), ("name",)]),
        ("a;b\nc;d", "String", "", [("a;b",), ("c;d",)]),
        ("0,1\n0,1", EDGE, "has_header=true", [(0, 1)]),
        ("# Graph\n# From\tTo\n1\t2\n", EDGE, "", [(1, 2)]),
        ("Edges\n#from,to\n1,2\n", EDGE, "", [(1, 2)]),
        ("# Colours\n#ff0000,1\n#,2", PERSON, "", [("#", 2), ("#ff0000", 1)]),
        ("# of items,3", PERSON, "has_comments=false", [("# of items", 3)]),
        ('"# of items",3', PERSON, "", [("# of items", 3)]),
        ('1,"two\n""long"" lines"\n2,b', "i32, String", "", [(1, 'two\n"long" lines'), (2, "b")]),
        ('1\t"two\n""long"" lines"\n2\tb', "i32, String", "", [(1, 'two\n"long" lines'), (2, "b")]),
        ('1\t"\t"\n', "i32, String, String", "", [(1, '"', '"')]),
        ('1,"1,200"', EDGE, "", [(1, 1200)]),
        ("a,1\nb,2\ntotal,4", PERSON, "", [("a", 1), ("b", 2), ("total", 4)]),
        ("", EDGE, "", []),
        ("name,age\n", PERSON, "", []),
    ],
)
def test_a_line_is_taken_for_what_it_can_only_be(load, content, columns, options, facts):
    assert load(content, columns, options) == facts


@pytest.mark.parametrize(
    "texts", [['"Wait', "a", 'a 12"', "b"], ["oak", '"', "elm", '"'], ['"Wait'], ['"Stop" she said']]
)
def test_a_stray_quote_between_tabs_stays_in_its_cell(load, texts):
    content = "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    assert load(content, "i32, String", name="a.tsv") == list(enumerate(texts))


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1,5", "1.250", "2,250"], "f64", [1.5, 2.25, 1250]),
        (["1.250", "-inf"], "f64", [-float("inf"), 1.25]),
        (["1,234.5", "2,000", "\u22121\u00a0000"], "f64", [-1000, 1234.5, 2000]),
        (["0.1"], "f32", [0.10000000149011612]),
        (["1.5e+07", "9007199254740993.0", "+007"], "i64", [7, 15_000_000, 9007199254740993]),
        ([str(2**64 - 1), "0"], "u64", [0, 2**64 - 1]),
        ([str(2**100)], "i128", [2**100]),
        (["TRUE", "false"], "bool", [False, True]),
    ],
)
def test_values_are_read_as_spreadsheets_write_them(load, cells, type, values):
    assert load("\n".join(cells), type, name="a.tsv") == [(value,) for value in values]


@pytest.mark.parametrize(
    ("content", "columns", "options", "message"),
    [
        ("who,years\na,1", PERSON, "", "1: 'years' is not of type i32.*has_header"),
        ("Ada\nBo,3", PERSON, "", "1: expected 2 cells, found 1"),
        ("a,1\nb;2", PERSON, "", "2: expected 2 cells, found 1.*deliminator"),
        ("1,2\n3,4,5", EDGE, "", "2: expected 2 cells, found 3"),
        ("a,b;c\nd,e;f", PAIR, "", '1: the cells may be separated by "," or ";"'),
        ('a,1\n"b,2', PERSON, "", "2: a quote here is not closed"),
        ('1,"\n2,elm\n3,"', "i32, String", "", "1: a quote here runs on over the rows below"),
        ("a,1\n# of items,3", PERSON, "", "2: this line may be a comment or a row.*has_comments"),
        ("#1,2\n#3,4", EDGE, "", "1: '#1' is not of type i32.*has_comments"),
        ("#fff,1\n#abc", PERSON, "", "2: expected 2 cells"),
        ("a,b\nb,c", "a: String, b: String", "", "1: this line may be the header or a row"),
        ("Ada,Bo\nparent,child", PAIR, "", "1: this line may be a row, but the header is below it"),
        ("Saved,May,\nx,y,z", "String, String, String", "has_header=true", "1: the header may be this line or line 2"),
        ("child,parent\nBo,Ada", PAIR, "", r'1: .* another order.*fields=\["parent", "child"\]'),
        ("name,age,p\na,1,0.5", PERSON, "has_probability=true", "1: the probability is not in the first column"),
        ("a,b,p\n0,1,0.5", EDGE, 'has_probability=true, fields=["a", "b"]', "1: .* both a field and the probability"),
        ("a,b\n0,1", EDGE, 'fields=["a", "c"]', "1: the header has no column 'c'"),
        ("1,2\n3,2.5", EDGE, "", "2: '2.5' is not of type i32"),
        ("1,2\n\n3,3000000000", EDGE, "", "3: '3000000000' is not of type i32, which runs .* wider"),
        ("1,1_000", EDGE, "", "1: '1_000' is not of type i32"),
        ("1;1.000", EDGE, "", "1: '1.000' may be 1 or 1000"),
        ("1;1,250", "i32, f32", "", r"1: '1,250' may be 1\.25 or 1250"),
        ("a,1\nb,2\nTotal,3", PERSON, "", "3: this row is the total"),
        ("1,nan", "i32, f32", "", "1: 'nan' is not of type f32"),
        ("1.23457E+11", "i64", "", "1: .* may have lost its last digits"),
        ("a,1\n\0\0\0", PERSON, "", "2: this is not text"),
    ],
)
def test_a_bad_or_ambiguous_line_is_named_with_the_cause(load, content, columns, options, message):
    with pytest.raises(ScallopError, match=rf"(?s)facts\.csv:{message}"):
        load(content, columns, options)


def test_the_first_column_may_be_a_probability(load):
    facts = load("p;name;age\n0,5;a;1", options="has_probability=true", provenance="minmaxprob")
    assert facts == [(0.5, ("a", 1))]


@given(
    st.lists(st.tuples(st.integers(-9, 9), st.text('ab ,;\t"#é').map(str.strip), st.floats(allow_nan=False))),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, 50, 10_000]),
)
def test_what_a_csv_writer_writes_comes_back_in_blocks_of_any_size(load, facts, delimiter, quoting, block):
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(facts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_BLOCK_CHARACTERS", block)
        assert load(file.getvalue(), "i32, String, f64") == sorted(set(facts))


def test_a_file_of_facts_gets_no_object_for_each_and_joins_the_programs_own(load, monkeypatch):
    monkeypatch.setattr(inline_facts, "InlineFact", None)
    edges = [(n * 7919 % 101 - 50, -n) for n in range(20_000)]
    assert load("\n".join(f"{a},{b}" for a, b in edges), "i32, i32)\nrel q(99, 0") == [*sorted(edges), (99, 0)]


def test_a_file_past_the_limit_is_refused_before_its_rows_are_read(load):
    assert len(load("name,age\na,1\n\n# Note\nb,2\n", limits=Limits(tuples=2))) == 2
    with pytest.raises(ScallopError, match=r"facts\.csv holds too many facts \(the limit `tuples` is 2\)"):
        load("a,1\nb,2\nc,bad", limits=Limits(tuples=2))


@pytest.mark.parametrize(
    ("content", "message"),
    [(gzip.compress(b"a,1\n" * 2**19), "holds more than 1 MiB"), (gzip.compress(b"a,1")[:-6], "cannot unpack")],
    ids=["large", "cut short"],
)
def test_a_bad_packed_file_is_refused(load, monkeypatch, content, message):
    monkeypatch.setattr(files, "_LARGEST_FILE", 2**20)
    with pytest.raises(ScallopError, match=message):
        load(content, name="a.csv.gz")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_program_is_decoded_as_facts_are(tmp_path, encoding):
    (tmp_path / "main.scl").write_bytes('// Zoë\r\nrel q("café")\r\n'.encode(encoding))
    assert rows(f'import "{(tmp_path / "main.scl").as_posix()}"') == [("café",)]


def test_python_gives_the_same_options(tmp_path):
    (tmp_path / "a.csv").write_text("# of items;3")
    context = Context()
    context.add_relation("q", (str, int), load_csv=CSVFileOptions(tmp_path / "a.csv", ";", has_comments=False))
    context.run()
    assert context.relation("q") == [("# of items", 3)]


def test_a_copy_keeps_the_facts_that_were_read(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("1")
    context = Context()
    context.add_relation("p", int, load_csv=path)
    context.compile()
    path.unlink()
    copy = pickle.loads(pickle.dumps(context))
    copy.run()
    assert copy.relation("p") == [(1,)]


def test_a_header_in_another_order_is_not_read_silently(tmp_path):
    (tmp_path / "e.csv").write_text("to,from\n1,2")
    context = context_for(f'@file("{(tmp_path / "e.csv").as_posix()}", header=true)\ntype e(from: i32, to: i32)')
    with pytest.raises(ScallopError, match=r'fields=\["from", "to"\]'):
        context.run()


def test_a_file_attribute_is_relative_to_its_program(tmp_path):
    (tmp_path / "edges.csv").write_text("a\tb\n1\t2\n")
    (tmp_path / "main.scl").write_text('@file("edges.csv", header=true, deliminator="\\t")\ntype edge(i32, i32)')
    context = Context()
    context.import_file(tmp_path / "main.scl")
    context.run()
    assert context.relation("edge") == [(1, 2)]


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        ('keys="id"', [(1, "Name", "Ada"), (1, "Year", "1815"), (2, "Name", "Alan"), (2, "Year", "1912")]),
        ('keys=["id"], fields=["year"]', [(1, "Year", "1815"), (2, "Year", "1912")]),
    ],
)
def test_keys_make_a_fact_of_each_other_cell(tmp_path, options, facts):
    path = tmp_path / "people.csv"
    path.write_text("Name,Id,Year,\r\nAda,1,1815,\r\n\r\nAlan, 2 ,1912,\r\n", encoding="utf-8-sig")
    attribute = f'@file("{path.as_posix()}", {options})'
    assert rows(f"{attribute}\ntype q(i32, Symbol, String)") == facts
    assert "does not fit the keys" in refusal(f"{attribute}\ntype q(i32, String)")
