"""Attaching PDF and DOCX files."""

import io

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import DictionaryObject, NameObject, StreamObject, TextStringObject, read_object

from muffin_client import UsageError
from muffin_client.attachments.files import AttachmentCollector


def build_name_dictionary(**names):
    return DictionaryObject({NameObject(f"/{key}"): NameObject(f"/{name}") for key, name in names.items()})


def build_pdf(*page_texts, password=None, stream_filter=None):
    writer = PdfWriter()
    fonts = DictionaryObject(
        {NameObject("/F"): build_name_dictionary(Type="Font", Subtype="Type1", BaseFont="Helvetica")}
    )
    for text in page_texts:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        if stream_filter and text == page_texts[-1]:
            stream.update(build_name_dictionary(Filter=stream_filter))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def serialize_document(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def attach_file(write_files):
    def attach_content(name, content):
        write_files({name: content})
        collector = AttachmentCollector()
        collector.add_paths(name)
        return collector.attachments[0].text, collector.format_warnings()

    return attach_content


@pytest.mark.parametrize("password", [None, ""], ids=["plain", "owner-password-only"])
def test_pdf_text_has_page_numbers(attach_file, password):
    content = build_pdf("First.", "Second.", password=password)
    assert attach_file("a.PDF", content) == ("[Page 1]\nFirst.\n\n[Page 2]\nSecond.\n", [])


def test_pdf_pages_without_text_are_reported(attach_file):
    _, [warning] = attach_file("a.pdf", build_pdf("First.", "", "Third.", ""))
    assert warning.endswith("were not read: 2, 4.")


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        pytest.param("a.pdf", build_pdf(""), "scanned", id="scanned-pdf"),
        pytest.param("a.pdf", build_pdf("Text.", password="p"), "encrypted", id="encrypted-pdf"),
        pytest.param("a.pdf", build_pdf("Text.")[:200], "damaged", id="truncated-pdf"),
        pytest.param("a.pdf", build_pdf("A.", "B.", stream_filter="FlateDecode"), "damaged", id="bad-stream"),
        pytest.param("a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1", "encrypted", id="encrypted-docx"),
        pytest.param("a.docx", b"PK\3\4", "damaged", id="truncated-docx"),
        pytest.param("a.docx", serialize_document(docx.Document()), "no text", id="empty-docx"),
    ],
)
def test_unreadable_document_is_rejected_with_its_cause(attach_file, name, content, expected_message):
    with pytest.raises(UsageError, match=f"{name}.*{expected_message}"):
        attach_file(name, content)


def test_docx_keeps_paragraphs_and_tables_in_order(attach_file):
    document = docx.Document()
    document.add_heading("Prices", 2)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Item"
    for (row, column), text in {(0, 2): "Price", (1, 0): "Muffin", (1, 2): "3 €"}.items():
        table.cell(row, column).text = text
    document.add_paragraph("Fresh\tdaily", "List Bullet")
    document.sections[0].footer.paragraphs[0].text = "Draft"
    text, _ = attach_file("a.docx", serialize_document(document))
    assert text == "## Prices\n| Item | | Price |\n| Muffin |  | 3 € |\n- Fresh\tdaily\n\n[Footer]\nDraft\n"


@pytest.mark.parametrize(
    ("font_property", "value", "expected"),
    [
        ("superscript", True, "10^(6)"),
        ("subscript", True, "10_(6)"),
        ("strike", True, "10~~6~~"),
        ("double_strike", True, "10~~6~~"),
        ("strike", False, "106"),
    ],
)
def test_docx_marks_formatting_that_changes_a_value(attach_file, font_property, value, expected):
    document = docx.Document()
    setattr(document.add_paragraph("10").add_run("6").font, font_property, value)
    assert attach_file("a.docx", serialize_document(document))[0] == f"{expected}\n"


@pytest.mark.parametrize(
    ("math_xml", "expected"),
    [
        ("<m:f><m:num>{1}</m:num><m:den>{2}</m:den></m:f>", "(1)/(2)"),
        ("<m:sSup><m:e><m:d><m:e>{1}</m:e></m:d></m:e><m:sup>{2}</m:sup></m:sSup>", "(1)^(2)"),
        ("<m:d><m:dPr><m:begChr m:val='['/></m:dPr><m:e>{1}</m:e><m:e>{2}</m:e></m:d>", "[1|2)"),
        ("<m:rad><m:deg/><m:e>{2}</m:e></m:rad>", "root(2)"),
        ("<m:rad><m:deg>{3}</m:deg><m:e>{2}</m:e></m:rad>", "root(3; 2)"),
        (
            "<m:nary><m:naryPr><m:chr m:val='∑'/></m:naryPr><m:sub>{1}</m:sub><m:e>{2}</m:e></m:nary>",
            "∑_(1)2",
        ),
    ],
)
def test_docx_keeps_the_structure_of_an_equation(attach_file, math_xml, expected):
    document = docx.Document()
    content = math_xml.format(*(f"<m:r><m:t>{digit}</m:t></m:r>" for digit in range(4)))
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}><m:oMath>{content}</m:oMath></w:p>"))
    assert attach_file("a.docx", serialize_document(document))[0] == f"{expected}\n"


def test_docx_escapes_a_column_separator_in_a_cell(attach_file):
    document = docx.Document()
    document.add_table(1, 1).cell(0, 0).text = "a|b"
    assert attach_file("a.docx", serialize_document(document))[0] == "| a\\|b |\n"


def test_docx_includes_tracked_insertions_and_content_controls(attach_file):
    document = docx.Document()
    paragraph_xml = (
        "<w:p><w:del><w:r><w:delText>30</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>60</w:t></w:r></w:ins></w:p>"
    )
    control_xml = f"<w:sdt {nsdecls('w')}><w:sdtContent>{paragraph_xml}</w:sdtContent></w:sdt>"
    document.element.body.insert(0, parse_xml(control_xml))
    assert attach_file("a.docx", serialize_document(document))[0] == "60\n"


def test_pdf_includes_form_values_and_comments(attach_file):
    writer = PdfWriter(clone_from=io.BytesIO(build_pdf("Tenant:")))
    name_field, empty_field = (build_name_dictionary(Subtype="Widget") for _ in range(2))
    name_field[NameObject("/T")], name_field[NameObject("/V")] = map(TextStringObject, ("Name", "Zoë"))
    group = build_name_dictionary(V="Yes")
    group[NameObject("/T")] = TextStringObject("Pets")
    buttons = [build_name_dictionary(Subtype="Widget") for _ in range(2)]
    for button in buttons:
        button[NameObject("/Parent")] = writer._add_object(group)
    for annotation in (name_field, empty_field, *buttons, FreeText(text="Amended.", rect=(0, 0, 9, 9))):
        writer.add_annotation(0, annotation)
    writer.write(buffer := io.BytesIO())
    text, _ = attach_file("a.pdf", buffer.getvalue())
    assert text == "[Page 1]\nTenant:\n[Field Name] Zoë\n[Field Pets] Yes\n[Comment] Amended.\n"


def build_form_pdf(widget_entries, *other_objects):
    """Return a PDF with a widget for each of `widget_entries`. `other_objects` are numbered from 10."""
    writer = PdfWriter(clone_from=io.BytesIO(build_pdf("Form")))
    while len(writer._objects) < 9:
        writer._add_object(DictionaryObject())
    for source in other_objects:
        writer._add_object(read_object(io.BytesIO(source), writer))
    for entries in widget_entries:
        writer.add_annotation(0, read_object(io.BytesIO(f"<</Subtype/Widget{entries}>>".encode()), writer))
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("entries", "expected_labels"),
    [
        ("/T(amount)", ["rent.amount", "food.amount"]),
        ("/T(amount)/TU(Euros)", ["Euros (rent.amount)", "Euros (food.amount)"]),
    ],
)
def test_pdf_fields_with_equal_values_keep_their_qualified_names(attach_file, entries, expected_labels):
    widgets = [f"{entries}/V(100)/Parent {number} 0 R" for number in (10, 11)]
    text, _ = attach_file("a.pdf", build_form_pdf(widgets, b"<</T(rent)>>", b"<</T(food)>>"))
    assert text.splitlines()[2:] == [f"[Field {label}] 100" for label in expected_labels]


@pytest.mark.parametrize("data", ["Zoë".encode(encoding) for encoding in ("latin-1", "utf-16", "utf-8-sig")])
def test_pdf_field_value_may_be_a_text_stream(attach_file, data):
    stream = b"<</Length %d>>\nstream\n%b\nendstream " % (len(data), data)
    text, _ = attach_file("a.pdf", build_form_pdf(["/T(Name)/V 10 0 R"], stream))
    assert text.splitlines()[2:] == ["[Field Name] Zoë"]


@pytest.mark.parametrize("parent", ["99 0 R", "null", "10 0 R"], ids=["dangling", "null", "cyclic"])
def test_pdf_fields_with_an_invalid_parent_are_read(attach_file, parent):
    content = build_form_pdf([f"/T(amount)/V(100)/Parent {parent}"] * 2, b"<</Parent 10 0 R>>")
    assert attach_file("a.pdf", content) == ("[Page 1]\nForm\n" + "[Field amount] 100\n" * 2, [])


FORM_FIELD = "<w:fldChar w:fldCharType='begin'><w:ffData>{}</w:ffData></w:fldChar>"


@pytest.mark.parametrize(
    ("run_xml", "expected"),
    [
        ("<w:t>5</w:t><w:sym w:font='Symbol' w:char='F06D'/><w:t>g</w:t>", "5μg"),
        ("<w:rPr><w:rFonts w:ascii='Symbol'/></w:rPr><w:t>\uf0b35 W</w:t>", "≥5 Ω"),
        ("<w:sym w:font='Wingdings' w:char='F0FE'/>", "☑"),
        ("<w:sym w:font='Webdings' w:char='F061'/>", "\ufffd"),
        (FORM_FIELD.format("<w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox>"), "☒"),
        (FORM_FIELD.format("<w:checkBox><w:default w:val='1'/><w:checked w:val='0'/></w:checkBox>"), "☐"),
        (
            FORM_FIELD.format(
                "<w:ddList><w:result w:val='1'/>"
                "<w:listEntry w:val='No'/><w:listEntry w:val='Yes'/></w:ddList>"
            ),
            "Yes",
        ),
    ],
)
def test_docx_includes_symbols_and_form_fields(attach_file, run_xml, expected):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}><w:r>{run_xml}</w:r></w:p>"))
    assert attach_file("a.docx", serialize_document(document))[0] == f"{expected}\n"


def test_docx_numbers_its_clauses(attach_file):
    document = docx.Document()
    levels = [("upperRoman", "%1.", ""), ("decimal", "%1.%2", "<w:isLgl/>"), ("lowerLetter", "(%3)", "")]
    levels_xml = "".join(
        f"<w:lvl w:ilvl='{depth}'><w:start w:val='1'/><w:numFmt w:val='{number_format}'/>{extra_xml}"
        f"<w:lvlText w:val='{template}'/></w:lvl>"
        for depth, (number_format, template, extra_xml) in enumerate(levels)
    )
    numbering = document.part.numbering_part.element
    numbering.insert(
        0, parse_xml(f"<w:abstractNum {nsdecls('w')} w:abstractNumId='90'>{levels_xml}</w:abstractNum>")
    )
    first, continued, restarted = (numbering.add_num(90) for _ in range(3))
    restarted.add_lvlOverride(0).add_startOverride(9)
    items = [(first, depth) for depth in (0, 1, 2, 2, 1, 2)] + [(continued, 0), (continued, 1)]
    for numbered_list, depth in [*items, (restarted, 0), (restarted, 0)]:
        properties = document.add_paragraph("x")._p.get_or_add_pPr().get_or_add_numPr()
        properties.get_or_add_numId().val, properties.get_or_add_ilvl().val = numbered_list.numId, depth
    text, _ = attach_file("a.docx", serialize_document(document))
    assert text.split()[::2] == ["I.", "1.1", "(a)", "(b)", "1.2", "(a)", "II.", "2.1", "IX.", "X."]


def test_docx_numbering_comes_from_the_paragraph_style(attach_file):
    document = docx.Document()
    document.styles.add_style("Clause", 1).base_style = document.styles["List Number"]
    document.add_paragraph("Rent", "List Number")
    document.add_paragraph("Notice", "Clause")
    assert attach_file("a.docx", serialize_document(document))[0] == "1. Rent\n2. Notice\n"


@pytest.mark.parametrize("part_name", ["header", "footer"])
def test_docx_lists_outside_the_body_have_labels(attach_file, part_name):
    document = docx.Document()
    document.add_paragraph("Body", "List Number")
    for text, style in [("Rent", "List Number"), ("Notice", "List Number"), ("Draft", "List Bullet")]:
        getattr(document.sections[0], part_name).add_paragraph(text, style)
    text, _ = attach_file("a.docx", serialize_document(document))
    assert text == f"1. Body\n\n[{part_name.capitalize()}]\n1. Rent\n2. Notice\n- Draft\n"


@pytest.mark.parametrize(
    ("fonts_by_style", "run_font", "expected"),
    [
        ({"Unit": "Symbol"}, None, "μ"),
        ({"Base": "Symbol"}, None, "μ"),
        ({"List Number": "Symbol"}, None, "μ"),
        ({"Normal": "Symbol"}, None, "μ"),
        ({"Base": "Symbol", "Unit": "Arial"}, None, "m"),
        ({"List Number": "Symbol", "Base": "Arial"}, None, "m"),
        ({"Unit": "Symbol"}, "Arial", "m"),
    ],
)
def test_docx_font_comes_from_the_nearest_style(attach_file, fonts_by_style, run_font, expected):
    document = docx.Document()
    base_style, unit_style = (
        document.styles.add_style(name, WD_STYLE_TYPE.CHARACTER) for name in ("Base", "Unit")
    )
    unit_style.base_style = base_style
    for name, font in fonts_by_style.items():
        document.styles[name].font.name = font
    document.add_paragraph(style="List Number").add_run("m", "Unit").font.name = run_font
    assert attach_file("a.docx", serialize_document(document))[0] == f"1. {expected}\n"


def test_docx_font_comes_from_the_default_paragraph_style(attach_file):
    document = docx.Document()
    document.styles["Normal"].font.name = "Symbol"
    document.add_paragraph("m")
    assert attach_file("a.docx", serialize_document(document))[0] == "μ\n"


def test_docx_reports_unread_images(attach_file):
    document = docx.Document()
    document.add_paragraph("See the figure.")
    document.add_picture(io.BytesIO(b"GIF89a\x01\x00\x01\x00" + bytes(32)))
    _, warnings = attach_file("a.docx", serialize_document(document))
    assert warnings == ["The images, charts and embedded files in a.docx were not read."]


def test_docx_superscript_comes_from_the_character_style(attach_file):
    document = docx.Document()
    document.styles.add_style("Exponent", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    document.add_paragraph("10").add_run("6", "Exponent")
    assert attach_file("a.docx", serialize_document(document))[0] == "10^(6)\n"
