"""`python -m benchmarks.ready_coder REPORT... --data_dir DATA`."""

import argparse
from pathlib import Path

import medlabel

from .accuracy import report_dev, report_test
from .corrections import report_corrections
from .speed import report_speed

REPORTS = {"dev": report_dev, "test": report_test, "corrections": report_corrections, "speed": report_speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", choices=REPORTS)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds aci_bench/, discharge_summaries/, codiesp/")
    parser.add_argument("--model", default="icd10-en")
    options = parser.parse_args()
    coder = medlabel.load(options.model, device="cpu")
    for name in options.reports:
        REPORTS[name](coder, options.data_dir)


if __name__ == "__main__":
    main()
