import csv

from kinemime.pipeline.convert.verdict_table import write_verdict_table
from kinemime.pipeline.reports.index_page import write_index


def test_a_file_s_name_stays_text_in_a_spreadsheet(tmp_path):
    write_verdict_table(tmp_path / "verdicts.csv", [], {"=1+1.bvh": "=1+1.bvh: it is empty.", "walk.bvh": "No frames."})
    rows = list(csv.DictReader((tmp_path / "verdicts.csv").read_text().splitlines()))
    assert [row["input"] for row in rows] == ["'=1+1.bvh", "walk.bvh"]
    assert rows[0]["worst_finding"].startswith("'=")


def test_tables_and_pages_name_the_option_of_the_command(tmp_path):
    error = "It has no time column. Give its rate with `input_fps=`."
    write_verdict_table(tmp_path / "verdicts.csv", [], {"walk.csv": error})
    write_index(tmp_path / "index.html", [], [error])
    for name in ("verdicts.csv", "index.html"):
        assert "rate with --input-fps." in (tmp_path / name).read_text("utf-8")
