import gzip
import json
import random

import pytest
from datasets import ClassLabel, Dataset, Features, List, Value

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.formats.token_tags import convert_tags_to_spans
from medlabel.dataset_scripts.loading import load_dataset

TEXT = "Has renal failure and gout"
MENTIONS = [("renal failure", "Disease"), ("gout", "Disease")]
SPANS = [(4, 17), (22, 26)]
TOKENS = TEXT.split()
TAGS = ["O", "B-Disease", "I-Disease", "O", "B-Disease"]
REGIONS = [{"start": start, "end": end, "text": TEXT[start:end], "labels": ["Disease"]} for start, end in SPANS]
BIOC = """<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE collection SYSTEM "BioC.dtd">
<collection><document><id>7</id>{}</document></collection>"""


def read_mentions(path, **options):
    return [
        [(record["text"][entity["start"] : entity["end"]], entity["label"]) for entity in record["entities"]]
        for record in load_dataset(path, **options)["train"]
    ]


def build_spans(start_key, end_key, label_key, end_shift=0, quote_key="unused"):
    return [
        {start_key: start, end_key: end + end_shift, label_key: "Disease", quote_key: TEXT[start:end]}
        for start, end in SPANS
    ]


def build_annotation(regions, **fields):
    return {
        "result": [{"id": str(index), "type": "labels", "value": value} for index, value in enumerate(regions)],
        **fields,
    }


def build_bioc_annotation(offset, quote, length=None):
    location = f'<location offset="{offset}" length="{length or len(quote)}"/>'
    return f'<annotation><infon key="type">Disease</infon>{location}<text>{quote}</text></annotation>'


def format_columns(template, tags=TAGS):
    return "".join(template.format(*fields) + "\n" for fields in zip(range(1, 6), TOKENS, tags, strict=True))


def quote_cell(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


FILES = {
    "conll-2003.conll": "-DOCSTART- O\n\n" + format_columns("{1} NN B-NP {2}"),
    "comments.tsv": "# id 1\r\n# group O\r\n" + format_columns("{1}\t{2}\r"),
    "underscores.txt": "Has O\nrenal I_Disease\nfailure I_Disease\nand O\ngout U_Disease\n\n\n",
    "index.conll": format_columns("{0}\t{1}\t{2}"),
    "index-and-spaces.train": format_columns("{0} {1} NN {2}"),
    "header.tsv": "token\ttag\n" + format_columns("{1}\t{2}"),
    "suffix.txt": format_columns("{1} {2}", ["O", "Disease-B", "Disease-I", "O", "Disease-B"]),
    "space-in-token.bio": "Has\tO\nrenal failure\tB-Disease\nand\tO\ngout\tB-Disease\n",
    "space-in-token.iob": "Has O\nrenal failure B-Disease\nand O\ngout B-Disease\n",
    "no-extension": format_columns("{1} {2}"),
    "pubtator.txt": "1|t|Has renal failure\n1|a|and gout\n1\t4\t17\trenal failure\tDisease\tD1\n"
    "1\t22\t26\tgout\tDisease\n1\tCID\tD1\tD2",
    "bioc.xml": BIOC.format(
        f"<passage><offset>9</offset><text>{TEXT}</text>"
        f"{build_bioc_annotation(13, 'renal failure')}{build_bioc_annotation(31, 'gout')}</passage>"
    ),
    "own.jsonl": [{"text": TEXT, "entities": [{"start": 22, "end": 26, "label": "Disease"}, [4, 17, "Disease"]]}],
    "own.csv": f'text,entities\n{TEXT},"[[4, 17, ""Disease""], [22, 26, ""Disease""]]"\n',
    "span-per-row.csv": f"Text;Start;End;Label\n{TEXT};4;17;Disease\n{TEXT};22;26;Disease\n",
    "doccano.jsonl": [{"id": 1, "text": TEXT, "label": [[*span, "Disease"] for span in SPANS], "Comments": []}],
    "doccano-1.5.jsonl": [{"id": 1, "data": TEXT, "label": [[*span, "Disease"] for span in SPANS]}],
    "doccano-relations.jsonl": [
        {"text": TEXT, "entities": build_spans("start_offset", "end_offset", "label"), "relations": []}
    ],
    "label-studio.json": json.dumps([{"id": 1, "data": {"ner": TEXT}, "annotations": [build_annotation(REGIONS)]}]),
    "label-studio-min.json": json.dumps([{"id": 1, "text": TEXT, "ner": REGIONS, "annotation_id": 1}], indent=2),
    "label-studio.csv": f"annotation_id,id,label,text\r\n1,1,{quote_cell(REGIONS)},{TEXT}\r\n",
    "tokens.jsonl": [{"id": "0", "tokens": TOKENS, "pos_tags": [1] * 5, "ner_tags": TAGS}],
    "cblue.json": json.dumps([{"text": TEXT, "entities": build_spans("start_idx", "end_idx", "type", -1, "entity")}]),
    "cblue-2.json": json.dumps([{"text": TEXT, "entities": build_spans("start_idx", "end_idx", "type", 0, "entity")}]),
    "ccks.txt": [{"originalText": TEXT, "entities": build_spans("start_pos", "end_pos", "label_type")}],
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_entities(write, name):
    path = write(name, FILES[name])
    assert load_dataset(path)["train"]["text"][:] == [TEXT]
    assert read_mentions(path) == read_mentions(write(f"{name}.gz", gzip.compress(path.read_bytes()))) == [MENTIONS]


def test_directory_may_mix_formats(write, tmp_path):
    for name, content in FILES.items():
        write(f"data/{name}", content)
    write("data/README.md", "# Notes\n")
    assert read_mentions(tmp_path / "data") == [MENTIONS] * len(FILES)


def test_chinese_tokens_are_joined_without_spaces(write):
    path = write("a.bmes", "H B-T\nb M-T\n  M-T\n1 E-T\n高 O\n# S-T\n\n血糖 S-T\nHb O\nis O\n")
    assert load_dataset(path)["train"]["text"][:] == ["Hb 1高#", "血糖Hb is"]
    assert read_mentions(path) == [[("Hb 1", "T"), ("#", "T")], [("血糖", "T")]]


@pytest.mark.parametrize("separator", ["\t", " "])
def test_conll_label_may_contain_a_space(write, separator):
    lines = [("Has", "O"), ("HBV", "B-Hepatitis B"), ("infection", "I-Hepatitis B"), ("2", "B-Lab value")]
    path = write("a.conll", "".join(f"{separator.join(line)}\n" for line in lines))
    assert read_mentions(path) == [[("HBV infection", "Hepatitis B"), ("2", "Lab value")]]


@pytest.mark.parametrize("letters", ["BIIB", "BIES", "BMES", "BILU"])
def test_spans_round_trip_through_tags(letters):
    begin, inside, end, single = letters
    generator = random.Random(0)
    for _ in range(200):
        tags, spans = [], []
        for _ in range(generator.randrange(6)):
            tags += ["O"] * generator.randrange(2)
            length, label = generator.randint(1, 4), generator.choice(["A", "B-cell_type"])
            spans.append((len(tags), len(tags) + length, label))
            tags += [f"{letter}-{label}" for letter in (single if length == 1 else begin + inside * (length - 2) + end)]
        assert convert_tags_to_spans(tags) == spans


def test_class_label_ids_take_their_names_from_the_dataset(tmp_path):
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["I-Disease", "O", "B-Disease"])))
    dataset = Dataset.from_dict({"tokens": [TOKENS], "ner_tags": [[1, 2, 0, 1, 2]]}, features)
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.to_json(tmp_path / "a.jsonl")
    assert read_mentions(tmp_path / "a.parquet") == [MENTIONS]
    with pytest.raises(InputError, match="ids without names"):
        load_dataset(tmp_path / "a.jsonl")
    dataset.info.write_to_directory(str(tmp_path))
    assert read_mentions(tmp_path) == [MENTIONS, MENTIONS]


def test_label_studio_export_gives_one_submitted_annotation_per_task(write, caplog):
    predictions = [build_annotation(REGIONS)]
    annotation_lists = [
        [build_annotation(REGIONS[:1], updated_at="2025-02"), build_annotation(REGIONS, updated_at="2025-01")],
        [build_annotation(REGIONS[1:], ground_truth=True), build_annotation(REGIONS)],
        [build_annotation([])],
        [build_annotation([], was_cancelled=True)],
        [],
    ]
    tasks = [
        {"id": index, "data": {"text": TEXT, "mrn": "p"}, "annotations": annotations, "predictions": predictions}
        for index, annotations in enumerate(annotation_lists)
    ]
    path = write("a.json", json.dumps(tasks))
    assert read_mentions(path) == [MENTIONS[:1], MENTIONS[1:], []]
    assert load_dataset(path)["train"]["group"][:] == ["p"] * 3
    assert "Skipped 2 tasks" in caplog.text
    with pytest.raises(InputError, match="No task"):
        load_dataset(write("b.json", json.dumps(tasks[3:])))


def test_label_studio_csv_keeps_the_latest_annotation_and_skips_unannotated_tasks(write):
    rows = ["1,1,", f"2,2,{quote_cell(REGIONS)}", f"3,2,{quote_cell(REGIONS[1:])}", ",3,"]
    path = write("a.csv", "annotation_id,id,label,text\n" + "".join(f"{row},{TEXT}\n" for row in rows))
    assert read_mentions(path) == [[], MENTIONS[1:]]


def test_label_column_is_tagged_only_if_it_holds_spans(write):
    empty = {"text": "Well", "label": []}
    assert load_dataset(write("a.jsonl", [empty, *FILES["doccano.jsonl"]])).code_set is None
    assert load_dataset(write("b.jsonl", [empty, {"text": TEXT, "label": ["M10.9"]}])).code_set.codes == ("M10.9",)


def test_bioc_passages_and_sentences_are_joined_with_their_byte_offsets_converted(write):
    content = BIOC.format(
        f"<passage><offset>0</offset><text>Sjögren and gout</text>{build_bioc_annotation(13, 'gout')}</passage>"
        "<passage><offset>50</offset><sentence><offset>50</offset><text>Well.</text></sentence>"
        f"<sentence><offset>56</offset><text>No asthma.</text></sentence>"
        f"{build_bioc_annotation(59, 'asthma')}</passage>"
    )
    path = write("a.xml", content)
    assert load_dataset(path)["train"]["text"][:] == ["Sjögren and gout\nWell.\nNo asthma."]
    assert read_mentions(path) == [[("gout", "Disease"), ("asthma", "Disease")]]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_brat_fragments_are_one_entity(write, tmp_path, caplog, newline):
    write("set/a.txt", "😀\n2型糖\n尿病和肾病".replace("\n", newline))
    lines = [
        "T1\tD 2 5;6 8\t2型糖 尿病",
        "T2\tK 2 4\t2型",
        "T3\tD 6 7;9 11\t尿 肾病",
        "R1\tOf Arg1:T2 Arg2:T1",
        "#1\tNote T1\tx",
    ]
    write("set/a.ann", newline.join(lines))
    write("set/b.txt", "healthy")
    write("set/b.ann", "")
    write("set/c.txt", "not yet annotated")
    write("set/annotation.conf", "[entities]\nD\n")
    expected = [("2型", "K"), (f"2型糖{newline}尿病", "D"), ("尿病和肾病", "D")]
    assert read_mentions(tmp_path / "set") == [expected, []]
    assert read_mentions(tmp_path / "set/a.txt") == read_mentions(tmp_path / "set/a.ann") == [expected]
    assert "Skipped 1 texts" in caplog.text
    assert "disagree" not in caplog.text


@pytest.mark.parametrize(
    ("text", "line", "mention"),
    [
        ("\ufeffHas gout.", "T1\tD 5 9\tgout", "gout"),
        ("\ufeffHas gout.", "\ufeffT1\tD 4 8\tgout", "gout"),
        ("Has renal\r\nfailure", "T1\tD 4 10;11 18\trenal\r failure", "renal\r\nfailure"),
        ("Has renal\nfailure", "T1\tD 4 17\trenal\nfailure", "renal\nfailure"),
    ],
)
def test_brat_byte_order_mark_and_line_break_in_quote(write, text, line, mention):
    write("a.txt", text)
    assert read_mentions(write("a.ann", f"{line}\n")) == [[(mention, "D")]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", [{"text": "abc", "entities": [[1, 4, "X"]]}], "line 1.*outside"),
        ("a.jsonl", [{"text": "患高血压多年", "entities": [[3, 6, "X"], [9, 13, "X"]]}], "line 1.*outside"),
        ("a.jsonl", [{"text": "患高血压多年", "entities": [[3, 9, "X"]]}], "line 1.*outside"),
        ("a.jsonl", [{"text": "abc", "entities": [[-1, 2, "X"]]}], "line 1.*non-negative integers"),
        ("a.jsonl", [{"text": "abc", "entities": [{"start": 1, "end": 2}]}], "line 1.*no label"),
        ("a.jsonl", [{"text": "abc", "entities": [{"start": 2, "end": 3, "label": "X", "word": "a"}]}], "shifted"),
        ("a.jsonl", [{"text": "abc", "codes": []}], "no `entities`"),
        ("a.jsonl", [{"tokens": ["a"], "ner_tags": ["O", "O"]}], "1 tokens and 2 tags"),
        ("a.jsonl", [{"tokens": ["a"], "ner_tags": ["Disease"]}], "each tag must be"),
        ("a.conll", "fever O\ncough\n", "line 2"),
        ("a.txt", "Just a note.", "no labels"),
        ("a.ann", "", r"no \.txt"),
        ("a.xml", "<collection><document>", "line 1: the XML is not well formed"),
        ("a.xml", BIOC.format("<passage><offset>x</offset><text>a</text></passage>"), "`offset`"),
    ],
)
def test_invalid_labels_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(name, content), kind="tagged")


def test_assertions_and_labelled_types_are_read(write):
    entities = [{"start": 22, "end": 26, "label": "Disease", "assertion": "absent"}]
    records = [{"text": TEXT, "entities": entities, "labelled_types": ["Disease"]}, {"text": "Well", "entities": []}]
    dataset = load_dataset(write("a.jsonl", records))["train"]
    assert dataset["entities"][0] == entities
    assert dataset["labelled_types"][:] == [["Disease"], None]
    dataset = load_dataset(write("a.csv", "text,entities,labelled_types\na,[],Drug; Test\nb,[],\n"))["train"]
    assert dataset["labelled_types"][:] == [["Drug", "Test"], None]


def test_conll_documents_stay_together_but_are_not_patients(write):
    path = write("a.conll", "-DOCSTART-\n\na O\n\nb O\n\n-DOCSTART-\n\nc O\n")
    for group_column in (None, "id"):
        corpus = load_dataset(path, group_column=group_column)
        groups = corpus["train"]["group"]
        assert groups[0] == groups[1] != groups[2]
        assert corpus.has_groups == (group_column == "id")
    with pytest.raises(InputError, match="only --group_column that it takes is `id`"):
        load_dataset(path, group_column="ward")


@pytest.mark.parametrize("name", FILES)
def test_group_column_id_works_in_every_format(write, name):
    path = write(name, FILES[name])
    assert not load_dataset(path).has_groups
    assert load_dataset(path, group_column="id").has_groups
