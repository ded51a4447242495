"""Measures how closely one body follows another, and writes self-contained HTML reports.

Start at `assessment.py`, which joins the measures of `comparison.py` and the findings of `verdict.py` and
`physics_findings.py`. Each `*_page.py` writes one kind of report, with `charts.py`, `animation.py` and the toolkit in
`pages/`.
"""
