import pytest

from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.records import UNKNOWN_GROUP
from medlabel.dataset_scripts.splitting import split_by_group
from medlabel.dataset_scripts.validation import validate_corpus


@pytest.mark.parametrize(
    "transform",
    [
        lambda corpus: corpus.filter(lambda note: note["text"] == "a"),
        lambda corpus: corpus.map(lambda note: {"text": note["text"].upper()}),
        lambda corpus: corpus.shuffle(seed=0).sort("text").flatten_indices(),
        lambda corpus: corpus.remove_columns("evidence").rename_column("id", "key").select_columns("key"),
        lambda corpus: corpus.with_format("numpy"),
    ],
)
def test_transforms_keep_the_code_set_and_groups(write, transform):
    corpus = load_dataset(write("notes.csv", "id,mrn,text,codes\n1,p,a,I10\n2,q,b,E11.9\n"))
    transformed = transform(corpus)
    assert (transformed.code_set, transformed.has_groups) == (corpus.code_set, True)


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("notes.csv", "note_id,text,codes\n1,a,I10\n2,b,I10\n", ["1", "2"]),
        ("notes.jsonl", [{"text": "a", "entities": [[0, 1, "X"]]}] * 2, ["notes-1", "notes-2"]),
        ("notes.conll", "a B-X\n\nb O\n", ["notes-1", "notes-2"]),
        ("notes.pubtator", "7|t|gout\n7\t0\t4\tgout\tX\n", ["7"]),
    ],
)
def test_patients_are_unknown_unless_the_group_column_is_id(write, name, content, ids):
    path = write(name, content)
    assert not load_dataset(path).has_groups
    corpus = load_dataset(path, group_column="id")
    assert corpus.has_groups
    assert corpus["train"]["group"][:] == ids


def test_a_conll_document_is_split_as_one_but_is_not_a_patient(write):
    corpus = load_dataset(write("a.conll", "-DOCSTART- O\n\na B-X\n\nb O\n\n-DOCSTART- O\n\nc O\n"))
    first, second, third = corpus["train"]["group"]
    assert first == second != third
    assert not corpus.has_groups


def test_texts_of_unknown_patients_count_as_one_patient_but_are_split(write, tmp_path):
    train = write("train.csv", "id,who,text,codes\n0,p,a,I10\n" + "".join(f"{n},,b{n},I10\n" for n in range(1, 10)))
    write("more/a.csv", "who,text\nq,c\n")
    write("more/b.csv", "text\nd\n")
    write("more/c.txt", "e")
    corpus = load_dataset(train, group_column="who", unlabelled_dir=tmp_path / "more")
    assert corpus["train"]["group"][:] == ["p"] + [UNKNOWN_GROUP] * 9
    assert corpus["unlabelled"]["group"][:] == ["q", UNKNOWN_GROUP, UNKNOWN_GROUP]
    assert len(split_by_group(corpus["train"], 0.3, seed=0)[1]) == 3
    assert validate_corpus(corpus)[0].startswith("9 of the 10 training texts name no patient")


def test_optional_fields_exist_only_where_a_record_sets_them(write):
    entity = {"start": 0, "end": 1, "label": "X"}
    plain = write("plain.jsonl", [{"id": "1", "text": "a", "entities": [entity]}])
    assert load_dataset(plain)["train"][0] == {"id": "1", "text": "a", "entities": [entity], "group": "1"}
    full = {"text": "b", "entities": [{**entity, "assertion": "absent"}], "labelled_types": ["X"]}
    corpus = load_dataset(plain, test_file=write("full.jsonl", [full]))
    assert full.items() <= corpus["test"][0].items()
    assert corpus["train"].features == corpus["test"].features
