import csv

from kinemime.pipeline.convert.verdict_table import write_verdict_table


def test_a_file_s_name_stays_text_in_a_spreadsheet(tmp_path):
    write_verdict_table(tmp_path / "verdicts.csv", [], {"=1+1.bvh": "=1+1.bvh: it is empty.", "walk.bvh": "No frames."})
    rows = list(csv.DictReader((tmp_path / "verdicts.csv").read_text().splitlines()))
    assert [row["input"] for row in rows] == ["'=1+1.bvh", "walk.bvh"]
    assert rows[0]["worst_finding"].startswith("'=")
