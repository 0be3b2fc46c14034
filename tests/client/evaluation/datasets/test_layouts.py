import csv
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muffin_client.errors import UsageError
from muffin_client.evaluation.datasets.layouts import read_questions
from tests.support.cases import CASES_DIRECTORY
from tests.support.dependencies import get_dataset_path


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="mine.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_questions(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer\n"Half, of 7?",3.5\nA lot?,1200\n'),
        ("a.csv", "\ufeffQuestion;Answer\r\nHalf, of 7?;3,5\r\n;\r\n\r\nA lot?;1.200\r\n"),
        (
            "a.csv",
            'My "quiz, May\n\n PROMPT , Correct Answer ,\n"Half, of 7?", "3,50",\nA lot?,"1 200,00 €",',
        ),
        ("a.csv", 'sep=,\rInput,Target\r"Half, of 7?",3.5\rInput,Target\rA lot?,"$1,200"\r'),
        ("a.csv", "question;answer\nHalf, of 7?;３．５\nA lot?;1200\nTotal;1203.5\n"),
        ("a.tsv", "\tq\ta\n0\tHalf, of 7?\t3.5\n1\tA lot?\t1.2E+3\n"),
        (
            "a.json",
            '[{"Question": "Half, of 7?", "Answer": 3.5}, {}, {"Question": "A lot?", "Answer": 1200.0}]',
        ),
        (
            "a.json",
            '{"title": "x", "data": [{"q": "Half, of 7?", "gold": "3.5"}, {"q": "A lot?", "gold": [1200]}]}',
        ),
        (
            "a.jsonl",
            '\ufeff{"problem": "Half, of 7?", "answer": 3.5}\r\n\r\n{"problem": "A lot?",\n"answer": 1200}',
        ),
    ],
)
def test_file_variants_yield_same_questions(read_content, name, content):
    assert [(question.task, question.gold, question.kind) for question in read_content(content, name)] == [
        ("Half, of 7?", ("3.5",), "number"),
        ("A lot?", ("1200",), "number"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "question,answer\n", "no questions"),
        ("a.csv", "frage,antwort\nx,1\n", "no header row.*frage"),
        ("a.csv", "question,answer\nx,1\n\ny,\n", "line 4 has an empty `answer`"),
        ("a.csv", "question,answer\nHalf of 7?,3,5\n", "line 2 has 3 cells, but the header has 2"),
        ("a.csv", 'question,answer\n"open,1\nnext,2\n', "line 2 .*quotation"),
        ("a.csv", "question,answer,Answer\nx,1,2\n", "duplicate column name 'answer'"),
        ("a.csv", "question;answer\nx;2\ny;1.234\n", "line 3: '1.234' is ambiguous"),
        ("a.csv", "question,answer\ncafé,1\n".encode("cp1252"), "UTF-8"),
        ("a.csv", "question,answer\nx,1\n".encode("utf-16-le"), "UTF-8"),
        ("a.csv", "question,A,B,answer\nx,red,blue,A\ny,red,blue,green\n", "line 3.*none of the options"),
        ("a.csv", "question,answer\nx,Rome\ny,#REF!\n", "line 3: '#REF!' is not a valid answer"),
        ("a.csv", "question,answer\nx,1\ny,n/a\n", "line 3: 'n/a' is not a valid answer"),
        ("a.json", "```json\n[]\n```", "line 1 is not valid JSON"),
        ("a.json", "5", "line 1 is not an object"),
        ("a.xlsx", "PK", "not a valid XLSX workbook"),
        ("a.csv", "question,answer\nx,2024-03-01\ny,45356\n", r"line 3: .*serial number \(2024-03-05\)"),
        ("a.csv", "question,answer\nx,45356\ny,44000\n", "line 2: .*serial number"),
        ("a.csv", "question,answer\nx,Rome\nWhen did it open?,45356\n", "line 3: .*serial number"),
        ("a.csv", (CASES_DIRECTORY / "options-are-letters.csv").read_text(), "line 2: .*'C' is ambiguous"),
        ("a.csv", "question,A,B,answer\nx,2,1,1\n", "line 2: .*another option's number"),
        ("a.json", '[{"question": "x\\u0000", "answer": 1}]', "item 1: .*NUL"),
        ("a.jsonl", '{"prompt": "def f():", "entry_point": "g", "test": ""}', "line 1: `entry_point`"),
        ("a.jsonl", '{"prompt": "def f():", "entry_point": "f", "test": ""}', "line 1: `test`"),
        ("a.parquet", "text", "not valid Parquet"),
        ("a.jsonl", '{"question": "x", "answer": 1}\n{"question": }', "line 2 is not valid JSON"),
        ("a.json", '["x"]', "item 1 is not an object"),
        ("a.json", '[{"question": "x", "answer": NaN}]', "empty `answer`"),
        ("a.json", '[{"question": "x", "answer": {"value": 1}}]', "nested"),
        ("a.json", '[{"question": "x", "choices": ["p", "q"], "answer": 1}]', "from 0 or from 1"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(
            "a.csv",
            "question,answer\n" + "x" * 400_001 + ",1",
            "at most 400,000 characters; got 400,001",
            id="long",
        ),
    ],
)
def test_invalid_file_error_names_cause(read_content, name, content, expected_message):
    with pytest.raises(UsageError, match=f"^{name}: .*{expected_message}"):
        read_content(content, name)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [(["(5)", "2.5-", "7"], ["-5", "-2.5", "7"]), (["(5)", "n/a", "Rome"], ["(5)", "n/a", "Rome"])],
)
def test_accounting_negatives_are_converted_only_in_numeric_column(read_content, answers, expected):
    questions = read_content("question,answer\n" + "".join(f"x,{answer}\n" for answer in answers))
    assert [question.gold for question in questions] == [(answer,) for answer in expected]


def test_unique_ids_are_kept(read_content):
    assert [question.id for question in read_content("id,question,answer\na,x,1\nb,y,2\n")] == ["a", "b"]


def test_duplicate_ids_are_replaced_by_row_numbers(read_content):
    assert [question.id for question in read_content("id,question,answer\na,x,1\na,y,2\n")] == ["1", "2"]


CELL_TEXT = st.text('ab,;"\n\t|é中', min_size=1).map(lambda text: f"x{text}x")


@given(
    rows=st.lists(st.tuples(CELL_TEXT, CELL_TEXT), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t")
)
def test_csv_writer_output_round_trips(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("question", "answer"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert [(question.task, *question.gold) for question in read_questions(path)] == rows


@pytest.mark.parametrize(
    "content",
    [
        "question,A,B,C,answer\nSky?,red,blue,,b\nBlood?,red,blue,,(A)\n",
        "question,Option 1,Option 2,answer\nSky?,red,blue,Blue\nBlood?,red,blue,red\n",
        'question,choices,answer\nSky?,"[""red"", ""blue""]",1\nBlood?,"[""red"", ""blue""]",0\n',
        "question,choice_a,choice_b,answer\nSky?,red,blue,2\nBlood?,red,blue,1\n",
    ],
)
def test_option_layouts_yield_lettered_choices(read_content, content):
    sky, blood = read_content(content)
    assert sky.task == "Sky?\nOptions:\n(A) red\n(B) blue"
    assert (sky.gold, blood.gold, sky.kind) == (("B",), ("A",), "choice")


GPQA_CSV = (
    "Pre-Revision Question,Question,Correct Answer,"
    "Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Explanation\n"
) + "".join(f"old,Why {index}?,yes,no,never,hardly,secret\n" for index in range(40))


def test_gpqa_gold_letter_follows_shuffled_option(read_content):
    questions = read_content(GPQA_CSV)
    assert all(f"({question.gold[0]}) yes" in question.task for question in questions)
    assert {question.gold[0] for question in questions} == set("ABCD")


def test_gpqa_shuffle_is_determined_by_seed(read_content):
    assert read_content(GPQA_CSV) == read_content(GPQA_CSV) != read_content(GPQA_CSV, seed=1)


def test_gpqa_explanation_is_excluded_from_task(read_content):
    assert all("secret" not in question.task for question in read_content(GPQA_CSV))


@pytest.mark.parametrize(
    ("name", "count", "kind", "gold", "task_excerpt"),
    [
        ("svamp/SVAMP.json", 500, "number", "51", "on each pack, How much"),
        ("gsm8k/test.jsonl", 660, "number", "18", "ducks"),
        ("mmlu_pro/test_sample.jsonl", 700, "choice", "F", "\n(J) Humanistic"),
        ("olymmath/OlymMATH-ZH-EASY.jsonl", 100, "expression", "948", "已知"),
        ("chess/synthetic_short_task.json", 1000, "square", "f8", "filling in the destination square:\ng2g3"),
        ("bbh/date_understanding.json", 250, "choice", "(B)", "(F) 07/25/1937"),
        ("bbh/navigate.json", 250, "text", "No", "- Yes"),
        ("hiddenbench/benchmark.json", 49, "choice", "A", "- The river level is still below"),
    ],
)
def test_published_layouts_are_recognized(name, count, kind, gold, task_excerpt):
    questions = read_questions(get_dataset_path(name))
    assert (len(questions), {question.kind for question in questions}, questions[0].gold[0]) == (
        count,
        {kind},
        gold,
    )
    assert task_excerpt in questions[0].task


def test_one_row_without_a_second_option_does_not_change_the_kind(read_content):
    rows = [{"input": "Which?\n(A) x\n(B) y", "target": "(B)"}] * 3 + [{"input": "(A) x", "target": "(A)"}]
    assert {question.kind for question in read_content(json.dumps(rows), "a.json")} == {"choice"}


def test_letters_in_parentheses_disambiguate_options_that_are_letters(read_content):
    (question,) = read_content("question,option 1,option 2,option 3,answer\nx,C,D,K,(A)\n")
    assert question.gold == ("A",)


def test_option_text_is_matched_with_its_case(read_content):
    assert read_content("question,A,B,answer\nx,Aa,aa,aa\n")[0].gold == ("B",)


@pytest.mark.parametrize(
    ("answers", "options", "expected_answers", "kind"),
    [
        (["3.10", "Rome"], {}, ["3.10", "Rome"], "text"),
        (["3.10", "3.9"], {"answer_format": "text"}, ["3.10", "3.9"], "text"),
        (["02134", "90210"], {}, ["02134", "90210"], "text"),
        (["3.10", "042"], {}, ["3.1", "42"], "number"),
        (["45356", "7"], {}, ["45356", "7"], "number"),
        (["45356", "44000"], {"answer_format": "number"}, ["45356", "44000"], "number"),
    ],
)
def test_codes_are_distinguished_from_numbers(read_content, answers, options, expected_answers, kind):
    questions = read_content("question,answer\n" + "".join(f"x,{answer}\n" for answer in answers), **options)
    assert [(*question.gold, question.kind) for question in questions] == [
        (answer, kind) for answer in expected_answers
    ]


def test_json_number_is_not_read_with_the_decimal_comma_of_other_rows(read_content):
    questions = read_content('[{"q": "x", "a": 1.234}, {"q": "y", "a": "3,5"}]', "a.json")
    assert [question.gold for question in questions] == [("1.234",), ("3.5",)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"question": "Sum?", "documents": ["x is 1", "y is 2"], "answer": 3}'),
        ("a.csv", "question,document 1,document 2,document 3,answer\nSum?,x is 1,y is 2,,3\n"),
    ],
)
def test_documents_are_separate_from_the_task(read_content, name, content):
    (question,) = read_content(content, name)
    assert (question.task, question.documents) == ("Sum?", ("x is 1", "y is 2"))


def test_hidden_profile_row_is_read_without_its_rationale(read_content):
    row = {
        "description": "Where?",
        "shared_information": ["It rains."],
        "hidden_information": ["North is closed.", "South is open."],
        "possible_answers": ["North", "South"],
        "correct_answer": "South",
        "rationale": "SECRET",
    }
    (question,) = read_content(json.dumps([row]), "a.json")
    assert question.task == "Where?\n\nKnown to everyone:\n- It rains.\nOptions:\n(A) North\n(B) South"
    assert (question.documents, question.gold) == (("North is closed.", "South is open."), ("B",))


def format_cell(value):
    if isinstance(value, tuple):
        attributes, content = value
        return f"<c {attributes}><v>{content}</v></c>"
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return f"<c><v>{value}</v></c>"


def build_workbook(*sheets):
    """Return an XLSX file. A cell is a string, a number or (attributes, value), where style 1 is a date."""
    numbers = range(1, len(sheets) + 1)
    relationship_type = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{relationship_type}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{relationship_type}"><sheets>'
        + "".join(f'<sheet name="S{number}" r:id="r{number}"/>' for number in numbers)
        + "</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": "<Relationships>"
        + "".join(
            f'<Relationship Id="r{number}" Type="{relationship_type}/worksheet" '
            f'Target="worksheets/{number}.xml"/>'
            for number in numbers
        )
        + "</Relationships>",
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    }
    for number, rows in zip(numbers, sheets, strict=True):
        content = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
        parts[f"xl/worksheets/{number}.xml"] = f"<worksheet><sheetData>{content}</sheetData></worksheet>"
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return workbook.getvalue()


HEADER = ["Question", "Answer"]


def test_workbook_cells_keep_their_values(read_content):
    rows = [["Quiz"], HEADER, ["a", 1200], [], ["b", 0.1 + 0.2], ["c", ('s="1"', 45356)], ["d", "02134"]]
    questions = read_content(build_workbook([["Cover"]], rows), "a.xlsx")
    assert [question.gold[0] for question in questions] == ["1200", "0.3", "2024-03-05", "02134"]


@pytest.mark.parametrize(
    ("sheets", "expected_message"),
    [
        ([[HEADER, ["a", 1], ["b", ('t="e"', "#REF!")]]], "row 3: '#REF!'"),
        ([[HEADER, ["a", 1]], [HEADER, ["b", 2]]], "got 2: 'S1', 'S2'"),
    ],
)
def test_invalid_workbook_error_names_cause(read_content, sheets, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        read_content(build_workbook(*sheets), "a.xlsx")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("Which Python version added match?,3.10\n", ("text", ("3.10",))),
        ("Which Python added match?,3.10\nWhich added the walrus?,3.8\n", ("text", ("3.10",))),
        ("What is the price?,3.10\nAnd with tax?,3.5\n", ("number", ("3.1",))),
        ("Half of 6.2?,3.10\nHalf of 7?,3.5\n", ("number", ("3.1",))),
    ],
)
def test_trailing_zero_is_kept_only_in_a_version(read_content, rows, expected):
    question = read_content(f"question,answer\n{rows}")[0]
    assert (question.kind, question.gold) == expected


@pytest.mark.parametrize(
    "rows",
    [
        "What is 211 * 151?,31861\nWhat is 199 * 203?,40397\n",
        "Population of Northby?,31861\nPopulation of Southby?,40397\n",
        "x,30000\ny,42500\n",
    ],
)
def test_amounts_in_the_range_of_serial_dates_are_numbers(read_content, rows):
    assert [question.kind for question in read_content(f"question,answer\n{rows}")] == ["number"] * 2


def test_lists_written_by_pandas_are_decoded(read_content):
    content = "question;documents;options;answer\nSum?;['x is 1', \"y's 2\"];['two', 'three'];three\n"
    (question,) = read_content(content, "a.csv")
    assert (question.documents, question.gold) == (("x is 1", "y's 2"), ("B",))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['red' 'blue' 'green']", ("red", "blue", "green")),
        ("['a, b'\n \"it's\" 'c\\n...']", ("a, b", "it's", "c\n...")),
        ('["it\'s" "he\'s"]', ("it's", "he's")),
        ("[None 'red' nan 'blue' None]", ("red", "blue")),
        ("['Tis so, said 'Bo']", ("['Tis so, said 'Bo']",)),
    ],
)
def test_numpy_array_items_are_separate_documents(read_content, cell, expected):
    text = io.StringIO()
    csv.writer(text).writerows([("question", "documents", "answer"), ("Sum?", cell, 3)])
    assert read_content(text.getvalue())[0].documents == expected


def test_numpy_array_items_are_separate_options(read_content):
    (question,) = read_content("question,options,answer\nSky?,['red' 'blue' 'green'],blue\n")
    assert question.task == "Sky?\nOptions:\n(A) red\n(B) blue\n(C) green"


def test_truncated_numpy_array_is_rejected(read_content):
    with pytest.raises(UsageError, match="line 2: the field `documents` is a NumPy array whose middle items"):
        read_content("question,documents,answer\nSum?,['a' 'b' ... 'y' 'z'],3\n")


def test_document_columns_are_ordered_by_number(read_content):
    (question,) = read_content("question,document 10,document 2,answer\nSum?,y,x,3\n", "a.csv")
    assert question.documents == ("x", "y")


def test_file_name_is_rejected_as_a_document(read_content):
    with pytest.raises(UsageError, match=r"line 2: a document must be text.*lease\.pdf"):
        read_content("question,document 1,answer\nRent?,files/lease.pdf,3\n", "a.csv")
