from extboost.cli.tables import lines


def test_values_then_aligned_tables():
    report = {"columns": [{"name": "名前", "bins": 3}, {"name": "[b]", "bins": 256}], "total_bytes": 2048, "x": None}
    assert list(lines(report)) == ["total  2.0 KiB", "", "columns", "  name  bins", "  名前     3", "  [b]    256"]


def test_a_long_table_says_what_it_leaves_out():
    shown = list(lines({"columns": [{"number": number} for number in range(1100)]}))
    assert [line.strip() for line in shown[-2:]] == ["99", "and 1,000 more (--json lists all)"]


def test_every_segment_is_shown_with_its_total_in_full():
    shown = list(lines({"segments": [{"segment": str(number), "actual": 1234567.8} for number in range(250)]}))
    assert shown[-1].split() == ["249", "1,234,568"]
