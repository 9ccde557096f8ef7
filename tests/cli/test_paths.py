import pytest

from extboost.cli.paths import validation_sets


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["a.csv", "b.csv"], ["a.csv", "b.csv"]),
        (["may=a.csv", "june=b.csv", "may=c.csv"], {"may": ["a.csv", "c.csv"], "june": ["b.csv"]}),
        (["a.csv", "june=data/month=6"], {"valid": ["a.csv"], "june": ["data/month=6"]}),
        (["data/month=6", "s3://bucket/month=6"], ["data/month=6", "s3://bucket/month=6"]),
        (["year=2023/*.parquet", "year=202*"], ["year=2023/*.parquet", "year=202*"]),
        (["all=*.csv", "here=."], {"all": ["*.csv"], "here": ["."]}),
    ],
)
def test_names_are_told_from_partition_folders(paths, expected, tmp_path, monkeypatch):
    (tmp_path / "year=2023").mkdir()
    monkeypatch.chdir(tmp_path)
    assert validation_sets(paths) == expected
