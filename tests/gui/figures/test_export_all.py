"""Export All leaves out nothing that was on show."""

from dataclasses import replace

from normlab.engine import load_experiment
from normlab.engine.experiments.plan import Ghost
from tests.helpers import histories, read_csv, tiny


def test_every_curve_on_show_is_in_a_table(app, answer, tmp_path):
    earlier = tiny(placement="post", lr=0.02, steps=12, depth=1)
    experiment = tiny(placement="pre", steps=12, depth=1)
    app.window.preferences.export_width, app.window.preferences.export_height = 640, 360
    app.open(replace(experiment, ghosts=(Ghost(earlier.plans[0], 0, 12),)))
    app.run()
    app.until(lambda: [*map(len, app.data.race.ghosts.values())] == [12])
    answer(tmp_path)
    app.press("Ctrl+Shift+E")
    app.exported()
    tables = {path.name: read_csv(path) for path in tmp_path.glob("*.csv")}
    assert tables.keys() == {"steps.csv", "ghosts.csv", "diagnostics.csv"}
    for name, source in (("steps.csv", experiment), ("ghosts.csv", earlier)):
        (history,) = histories(source).values()
        assert [float(row["loss"]) for row in tables[name]] == history.loss.tolist()
    assert len(load_experiment(tmp_path / "experiment.toml").ghosts) == 1
