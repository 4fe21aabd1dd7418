import docx
import pytest

from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    read_document,
    read_pairs,
)


def test_word_tables_and_tracked_changes_are_read(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Diagnosis:\t")
    for change, words in (("w:ins", "asthma"), ("w:del", "gout")):
        wrapper = docx.oxml.OxmlElement(change)
        wrapper.append(paragraph.add_run(words)._r)
        paragraph._p.append(wrapper)
    document.add_table(1, 1).cell(0, 0).text = "糖尿病"
    document.add_paragraph("End")
    document.save(tmp_path / "letter.docx")
    assert read_pairs(tmp_path / "letter.docx") == [("letter", "Diagnosis:\tasthma\n糖尿病\nEnd")]


def write_document(path, body, embedded=None):
    """Write a document whose body is the WordprocessingML `body`, with an optional embedded part."""
    document = docx.Document()
    document.styles.add_style("Guidance", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.styles.add_style("Hint", docx.enum.style.WD_STYLE_TYPE.CHARACTER).base_style = document.styles["Guidance"]
    if embedded:
        part = docx.opc.part.Part(docx.opc.packuri.PackURI("/word/chunk.dat"), *embedded, document.part.package)
        relationship = document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.A_F_CHUNK)
        body += f'<w:altChunk r:id="{relationship}"/>'
    document.element.body[:0] = docx.oxml.parse_xml(f"<w:body {docx.oxml.ns.nsdecls('w', 'r')}>{body}</w:body>")
    document.save(path)
    return path


def format_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def format_field(data):
    return f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "µ"),
        (format_run("m", '<w:rFonts w:ascii="Symbol"/>'), "µ"),
        (format_run("\uf0b3"), "≥"),
        ('<w:r><w:instrText>SYMBOL 109 \\f "Symbol" \\s 12</w:instrText></w:r>', "µ"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0A8"/><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☐☒"),
        (format_field('<w:checkBox><w:default w:val="0"/></w:checkBox>'), "☐"),
        (format_field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "☒"),
        (format_field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (
            format_field(
                '<w:ddList><w:result w:val="1"/><w:listEntry w:val="yes"/><w:listEntry w:val="no"/></w:ddList>'
            ),
            "no",
        ),
        (
            format_run("gout", "<w:strike/>") + format_run("gout", "<w:dstrike/>") + format_run("gout", "<w:vanish/>"),
            "",
        ),
        (format_run("gout", '<w:strike w:val="false"/>'), "gout"),
        (format_run("gout", '<w:rStyle w:val="Hint"/>'), ""),
        (format_run("gout", '<w:rStyle w:val="Hint"/><w:vanish w:val="0"/>'), "gout"),
        (
            f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{format_run('gout')}</w:sdtContent></w:sdt>",
            "",
        ),
        (format_run("9", '<w:vertAlign w:val="superscript"/>'), "⁹"),
    ],
)
def test_text_is_read_as_word_displays_it(tmp_path, runs, expected):
    path = write_document(tmp_path / "a.docx", f"<w:p>{format_run('[')}{runs}{format_run(']')}</w:p>")
    assert read_document(path) == f"[{expected}]"


@pytest.mark.parametrize(
    "embedded",
    [
        ("text/plain", b"Has gout"),
        ("text/html", b"<p>Has <b>gout</b></p>"),
        ("application/rtf", rb"{\rtf1 Has gout}"),
        ("message/rfc822", b"Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>Has=20gout"),
    ],
)
def test_an_embedded_body_is_read(tmp_path, embedded):
    path = write_document(tmp_path / "a.docx", f"<w:p>{format_run('Letter')}</w:p>", embedded)
    assert read_document(path) == "Letter\nHas gout"


def test_embedded_documents_are_read_up_to_the_depth_limit(tmp_path):
    path = write_document(tmp_path / "a.docx", f"<w:p>{format_run('Has gout')}</w:p>")
    media_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    for _ in range(4):
        assert read_document(path) == "Has gout"
        write_document(path, "", (media_type, path.read_bytes()))
    with pytest.raises(InputError, match="limit of 3 levels"):
        read_document(path)


def test_an_unreadable_embedded_part_is_refused(tmp_path):
    with pytest.raises(InputError, match="embeds content"):
        read_document(write_document(tmp_path / "a.docx", "", ("application/msword", b"binary")))
