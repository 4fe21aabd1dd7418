"""Writes a corpus of MIMIC-III-50's size, for timing a whole training run.

    python -m benchmarks.speed.generated_notes --data_dir CODIESP --output_dir OUT

Each note is random sentences of CodiEsp's English reports, with the descriptions of most of its codes among them.
"""

import argparse
import json
import random
import re
from pathlib import Path

from medlabel.dataset_scripts.loading import load_dataset

NOTE_COUNTS = {"train": 8066, "validation": 1573}
WORD_COUNT, CODES_PER_NOTE, MENTION_PROBABILITY = 1500, 6, 0.8


def write_generated_notes(data_dir: Path, output_dir: Path) -> None:
    """Write train.jsonl and validation.jsonl into `output_dir`."""
    corpus, generator = load_dataset("codiesp-50", data_dir), random.Random(0)
    assert corpus.code_set is not None
    texts = (text for split in corpus.values() for text in split["text"])
    sentences = [sentence for text in texts for sentence in re.split(r"(?<=\.)\s+", text)]
    output_dir.mkdir(parents=True, exist_ok=True)
    for split, note_count in NOTE_COUNTS.items():
        with (output_dir / f"{split}.jsonl").open("w", encoding="utf-8") as file:
            for index in range(note_count):
                codes = generator.sample(list(corpus.code_set.codes), CODES_PER_NOTE)
                mentioned = [code for code in codes if generator.random() < MENTION_PROBABILITY]
                parts = [f"{corpus.code_set.descriptions.get(code, code)}." for code in mentioned]
                word_count = 0
                while word_count < WORD_COUNT:
                    parts.append(generator.choice(sentences))
                    word_count += len(parts[-1].split())
                generator.shuffle(parts)
                file.write(json.dumps({"id": f"{split}-{index}", "text": " ".join(parts), "codes": codes}) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    write_generated_notes(**vars(parser.parse_args()))
