import csv
import io

import pypdf
from pypdf.generic import ContentStream, NameObject, read_object

from medlabel.dataset_scripts.inputs import read_texts
from medlabel.dataset_scripts.loading import load_dataset

SPANISH = [("007", 'Niño de 8 años; fiebre, tos.\n"Neumonía" atípica'), ("8", "Cólico\trenal 38 °C")]
CHINESE = [("007", "患者2型糖尿病十年，\n血糖控制不佳。"), ("8", "发热三天")]


def format_table(rows, delimiter=",", header=("id", "text")):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([header, *rows])
    return buffer.getvalue()


def read_pairs(*paths, **options):
    return [(record["id"], record["text"]) for record in read_texts(paths, **options)]


def read_with_errors(*paths, **options):
    errors = []
    return read_pairs(*paths, on_bad_record=errors.append, **options), [str(error) for error in errors]


def read_document(path):
    ((_, text),) = read_pairs(path)
    return text


def load_codes(path, system="icd9", **options):
    return load_dataset(path, code_system=system, **options)["train"]["codes"][:]


def write_code_rows(write, cells, extension="csv"):
    rows = [["id", "text", "code"], *([f"n{index}", f"note {index}", cell] for index, cell in enumerate(cells))]
    return write(f"notes.{extension}", rows if extension == "xlsx" else "\n".join(";".join(row) for row in rows))


def build_pdf(*pages, password=None):
    """Return a PDF with a page for each string, in which a line `[scan]` draws a page-sized image."""
    writer = pypdf.PdfWriter()
    image = read_object(io.BytesIO(b"<< /Subtype /Image /Width 1700 /Height 2200 >>"), writer)
    for text in pages:
        page = writer.add_blank_page(612, 792)
        resources = b"<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> /XObject << >> >>"
        page[NameObject("/Resources")] = read_object(io.BytesIO(resources), writer)
        page["/Resources"]["/XObject"][NameObject("/I")] = image
        operators = [
            "/I Do" if line == "[scan]" else f"BT /F 12 Tf 72 {700 - 20 * number} Td ({line}) Tj ET"
            for number, line in enumerate(text.splitlines())
        ]
        contents = ContentStream(None, writer)
        contents.set_data("\n".join(operators).encode())
        page.replace_contents(contents)
    if password is not None:
        writer.encrypt(password, "owner")
    buffer = io.BytesIO()
    writer.write(buffer)
    return buffer.getvalue()
