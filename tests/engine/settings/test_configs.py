import pytest

from normlab.engine import InputError
from normlab.engine.formats.experiment_file import build_experiment, read_experiment
from normlab.engine.formats.sweep_results import holds_sweep
from normlab.engine.settings.configs import config_language
from normlab.engine.text.stories import write_stories
from normlab.engine.wording.remarks import remarks

CONFIGS = {
    "JSON": ('{\n "model_type": "gpt2",\n "n_layer": 3,\n "n_inner": null\n}', ".json"),
    "YAML": ("---\nmodel:\n  n_layer: 3  # few\n  tags:\n    - small\nseed: 1\n", ".yml"),
    "Python": ("import time\n\nn_layer = 3\ncompile = False\nrun = str(time.time())\n", ".py"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("suffix", [None, ".toml", ".txt", ""])
@pytest.mark.parametrize("language", CONFIGS)
def test_a_config_is_named_whatever_its_file_is_called(tmp_path, language, suffix, encoding):
    text, usual = CONFIGS[language]
    path = tmp_path / f"mine{usual if suffix is None else suffix}"
    path.write_text(text, encoding)
    assert not holds_sweep(path)
    with pytest.raises(InputError, match=f"a {language} config.* TOML .*`n_layer = 3`"):
        read_experiment(path)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("NURSE: Mind the steps: they are wet.\nDOCTOR: I will go slowly.\n", "play.txt"),
        ("The depth = 3 fathoms,\nsaid the mate,\nand we sailed on.\n", "log.txt"),
        ("def add(a, b):\n    if a:\n        return a + b\n    return b\n", "sums.py"),
        ('{"format": 1, "runs": [{"depth": 2, "best', "renamed.json"),
        ('{"form', "summary.json"),
        ("{}", "empty.json"),
        ("", "empty.txt"),
    ],
)
def test_texts_and_results_are_no_configs(text, name):
    assert config_language(text, name) is None


def test_the_stories_are_no_config():
    assert config_language(write_stories(), "stories.txt") is None


def test_a_python_config_that_is_also_toml_is_read(tmp_path):
    (path := tmp_path / "small.py").write_text("out_dir = 'out'\nn_layer = 3\n")
    assert read_experiment(path).shared == {"depth": 3}


def test_a_program_that_is_named_as_the_text_is_not_called_a_config(tmp_path):
    (path := tmp_path / "train.py").write_text(CONFIGS["Python"][0] * 9)
    assert remarks(build_experiment(text=path)) == []
