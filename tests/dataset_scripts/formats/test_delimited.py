import pytest

from tests.dataset_scripts.helpers import (
    SPANISH,
    format_table,
    read_document,
    read_pairs,
    read_with_errors,
)


def test_a_leading_space_is_text_unless_the_header_is_padded_too(write):
    assert read_pairs(write("plain.csv", "id,text\n1, fever\n")) == [("1", " fever")]
    assert read_pairs(write("padded.csv", 'id, text\n1, "fever, cough"\n')) == [("1", "fever, cough")]


def test_a_single_column_keeps_its_commas(write):
    path = write("notes.csv", 'text\nfever, cough\n"a; ""b"""\n')
    assert read_pairs(path) == [("notes-1", "fever, cough"), ("notes-2", 'a; "b"')]


def test_bad_rows_are_reported_and_reading_continues(write):
    rows = ["id,text", "1,ok", "SECRET,a, b", 'SECRET,"a"b', "SECRET", "1.23457E+15,SECRET", "id,text", "2,"]
    notes, errors = read_with_errors(write("notes.csv", "\n".join(rows)))
    assert notes == [("1", "ok"), ("2", "")]
    assert [error.split(", ")[1][:5] for error in errors] == ["row 3", "row 4", "row 5", "row 6"]
    assert "SECRET" not in "".join(errors)


@pytest.mark.parametrize(
    "texts",
    [['"I am dizzy', "Gout", "Height 6'1\"", "Well"], ['"Dizzy" she said', "Gout"], ["Gout", '"Never closed', "Well"]],
)
@pytest.mark.parametrize("third_column", ["", "\tward"])
def test_a_stray_quote_in_tsv_is_text(write, texts, third_column):
    rows = [(str(number), text) for number, text in enumerate(texts)]
    content = "".join(f"{note_id}\t{text}{third_column}\n" for note_id, text in [("id", "text"), *rows])
    assert read_pairs(write("notes.tsv", content)) == rows


def test_rows_that_stray_quotes_merge_in_csv_are_reported(write):
    notes, (error,) = read_with_errors(write("notes.csv", 'id,text\n1,"Dizzy\n2,Gout\n3,Height 6\'1"\n4,Well\n'))
    assert notes == [("4", "Well")]
    assert "row 2: a quote is misplaced or not closed, so up to line 4" in error


@pytest.mark.parametrize(
    ("delimiter", "text"), [(",", "Fever\nCough, cold"), (",", "Doses\n2, then 3"), ("\t", "Vitals\nBP\t120\nHR\t80")]
)
def test_a_multiline_cell_is_not_taken_for_merged_rows(write, delimiter, text):
    assert read_pairs(write("notes.csv", format_table([("1", text)], delimiter))) == [("1", text)]


def test_a_table_saved_as_txt_is_rows_and_a_note_is_not(write):
    assert read_pairs(write("table.txt", format_table(SPANISH, "\t"), "utf-16")) == SPANISH
    assert read_document(write("note.txt", "Patient, Date, Note\nWell")) == "Patient, Date, Note\nWell"
