from benchmarks.speed import reading
from medlabel.dataset_scripts.loading import load_dataset


def test_pandas_and_medlabel_build_the_same_corpus(tmp_path):
    reading.generate_tables(tmp_path, 3 * 10**6)
    corpus, frame = load_dataset("mimic3-50", tmp_path), reading.build_with_pandas(tmp_path)
    assert corpus.num_rows == {"train": 15, "validation": 3, "test": 3}
    assert corpus["train"][0]["text"] == frame.text.iloc[0]
    reading.check_same_corpus(corpus, frame)
