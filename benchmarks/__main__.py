"""Runs the named topics, or all of them, and prints a Markdown table for each."""

import argparse
import importlib
from pathlib import Path

from benchmarks.figure import DATA

TOPICS = sorted(
    file.stem for file in Path(__file__).parent.glob("[a-z]*.py") if "\ndef run(" in file.read_text("utf-8")
)
VERDICTS = {True: "yes", False: "**no**", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(TOPICS)}")
    topics = parser.parse_args().topics or TOPICS
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"there is no topic {unknown.pop()!r}; choose from: {', '.join(TOPICS)}")
    if not DATA.is_dir():
        parser.error(f"the recordings are not at {DATA}; set KINEMIME_DATA to their folder")
    for topic in topics:
        print(f"\n## {topic}\n\n| What | Measured | Target | Met |\n|---|---|---|---|")
        for figure in importlib.import_module(f"benchmarks.{topic}").run():
            print(f"| {figure.what} | {figure.measured} | {figure.target} | {VERDICTS[figure.met]} |", flush=True)


if __name__ == "__main__":
    main()
