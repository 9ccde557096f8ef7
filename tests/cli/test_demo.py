def test_the_demo_learns_and_cleans_up(cli, tmp_path):
    report = cli("demo --rows 100000 --rounds 20 --scratch scratch --json").report
    assert report["best_possible_accuracy"] - 0.05 < report["hold_out_accuracy"] < report["best_possible_accuracy"]
    assert report["top_features"][0]["feature"] == "sensor_0"
    assert list((tmp_path / "scratch").iterdir()) == []
