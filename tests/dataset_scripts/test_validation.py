from medlabel.dataset_scripts.loading import load_dataset
from medlabel.dataset_scripts.validation import validate_corpus

HEADER = "id,patient_id,text,codes\n"


def test_each_fault_is_counted(write):
    train = write("train.csv", HEADER + "1,p,High fever,I10\n2,q,gout,I10.77\n")
    test = write("test.csv", HEADER + "3,r,high  FEVER,I10\n4,q,rash,R21\n")
    assert validate_corpus(load_dataset(train, test_file=test, code_system="icd10")) == [
        "1 of the 2 test texts also occur in the training data.",
        "1 of the 2 test groups also occur in the training data.",
        "1 of the 2 codes in the test data never occur in training.",
        "1 of the 3 codes are not in the icd10 code tables.",
    ]


def test_clean_data_has_no_warnings(write):
    train, test = write("train.csv", HEADER + "1,p,a,I10\n"), write("test.csv", HEADER + "2,q,b,I10\n")
    assert validate_corpus(load_dataset(train, test_file=test)) == []


def test_entity_types_missing_from_training(write):
    corpus = load_dataset(write("train.conll", "a B-X\n"), validation_file=write("dev.conll", "b B-Y\n"))
    assert validate_corpus(corpus) == ["1 of the 1 entity types in the validation data never occur in training."]


def test_blank_texts_and_labels_that_differ_in_case(write):
    records = [{"text": "ab", "entities": [[0, 1, "Drug"], [1, 2, "drug"]]}, {"text": " ", "entities": []}]
    assert validate_corpus(load_dataset(write("train.jsonl", records))) == [
        "1 of the 2 training texts are blank.",
        "1 of the 2 entity types differ from another only in case or width.",
    ]
