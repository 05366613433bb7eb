import pytest

from normlab.engine import InputError
from normlab.engine.formats.configs import is_config
from normlab.engine.formats.experiment_file import read_experiment
from normlab.engine.formats.sweep_results import holds_sweep

CONFIGS = {
    "mine.json": '{\n "model_type": "gpt2",\n "n_layer": 3,\n "n_inner": null\n}',
    "mine.YML": "---\nmodel:\n  n_layer: 3  # few\n  tags:\n    - small\nseed: 1\n",
    "mine.py": "import time\n\nn_layer = 3\ncompile = False\nrun = str(time.time())\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_is_refused(tmp_path, name, encoding):
    (path := tmp_path / name).write_text(CONFIGS[name], encoding)
    assert not holds_sweep(path)
    with pytest.raises(InputError, match=f"{name}: NormLab does not read JSON, YAML or Python"):
        read_experiment(path)


@pytest.mark.parametrize(
    ("text", "name"),
    [('{"format": 1, "runs": [{"depth": 2, "best', "renamed.json"), ('{"form', "summary.json")],
)
def test_results_are_no_config_even_if_cut_short(tmp_path, text, name):
    (path := tmp_path / name).write_text(text)
    assert (is_config(path), holds_sweep(path)) == (False, True)


def test_a_python_config_that_is_also_toml_is_read(tmp_path):
    (path := tmp_path / "small.py").write_text("out_dir = 'out'\nn_layer = 3\n")
    assert read_experiment(path).shared == {"depth": 3}
    path.write_text("n_layer = 0\n")
    with pytest.raises(InputError, match="depth must be"):
        read_experiment(path)
