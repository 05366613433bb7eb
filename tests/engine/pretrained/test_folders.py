"""Folders in each of the forms that transformers writes."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

from normlab import engine
from normlab.engine import InputError, build_experiment, load_experiment, sweep, train
from normlab.engine.formats.experiment_file import parse_overrides, parse_typed
from normlab.engine.formats.outputs import write_weights
from normlab.engine.pretrained.folder import CONFIG, INDEX, MERGES, TOKENIZER, VOCABULARY, WEIGHTS
from normlab.engine.pretrained.tensors import EMBEDDINGS, HEAD
from normlab.engine.pretrained.tokenizer import tokenizer_of
from tests.checkpoints import tensors_of, with_own_head, write_checkpoint
from tests.reference.pretrained import FILE, STEPS

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
both_kinds = pytest.mark.parametrize("kind", ["gpt1", "gpt2"])


def losses(folder):
    return [record.loss for record in train(build_experiment(pretrained=folder, steps=STEPS))]


def hugging_faces(name):
    return pytest.approx(json.loads(FILE.read_text())[name]["losses"], rel=1e-5)


def assert_refused(folder, words):
    with pytest.raises(InputError, match=re.escape(words)):
        losses(folder)


def shard(folder):
    tensors = load_file(folder / WEIGHTS)
    places = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for file in set(places.values()):
        save_file({name: tensors[name] for name in places if places[name] == file}, folder / file)
    (folder / INDEX).write_text(json.dumps({"weight_map": places}))
    (folder / WEIGHTS).unlink()
    return folder


def split_tokenizer(folder, line_end="\n"):
    model = json.loads((folder / TOKENIZER).read_bytes())["model"]
    (folder / VOCABULARY).write_text(json.dumps(model["vocab"]))
    lines = ["#version: 0.2", *map(" ".join, model["merges"]), ""]
    (folder / MERGES).write_bytes(line_end.join(lines).encode())
    (folder / TOKENIZER).unlink()
    return folder


@both_kinds
@pytest.mark.parametrize("form", [shard, split_tokenizer])
def test_shards_and_a_vocabulary_with_merges_give_the_same_losses(kind, form, tmp_path):
    assert losses(form(write_checkpoint(tmp_path, kind))) == hugging_faces(f"tiny {kind}")


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \n\n"], ids=repr)
def test_merges_are_read_with_any_line_ends_and_are_never_empty(line_end, tmp_path):
    split_tokenizer(write_checkpoint(tmp_path, "gpt2"), line_end)
    assert losses(tmp_path) == hugging_faces("tiny gpt2")
    (tmp_path / MERGES).write_text("")
    assert_refused(tmp_path, "merges.txt is empty")


@both_kinds
@pytest.mark.parametrize("twice", [False, True])
def test_a_tied_matrix_may_be_stored_as_the_head(kind, twice, tmp_path):
    tensors = tensors_of(kind)
    tensors[HEAD] = tensors[EMBEDDINGS[kind]].copy() if twice else tensors.pop(EMBEDDINGS[kind])
    tensors["h.0.attn.masked_bias"] = np.array(-1e4)
    folder = write_checkpoint(tmp_path, kind, tensors=tensors)
    assert losses(folder) == hugging_faces(f"tiny {kind}")


@both_kinds
@pytest.mark.parametrize("said_tied", [False, True])
def test_a_head_of_its_own_trains_whatever_the_config_says(kind, said_tied, tmp_path):
    write_checkpoint(tmp_path, kind, tensors=with_own_head(kind), tie_word_embeddings=said_tied)
    assert losses(tmp_path) == hugging_faces(f"tiny {kind} with its own head")


def test_saved_weights_keep_the_trained_head(tmp_path):
    tensors = with_own_head("gpt2")
    folder = write_checkpoint(tmp_path, "gpt2", tensors=tensors)
    result = engine.run(build_experiment(pretrained=folder, steps=1))
    write_weights(tmp_path / "saved", result.histories[0], result.weights(folder.name))
    moved = np.abs(load_file(tmp_path / "saved")["head"] - tensors[HEAD])
    assert moved.max() == pytest.approx(1e-4, rel=0.01)  # Adam's first step is the rate


@pytest.mark.parametrize("kind", ["F16", "BF16"])
def test_sixteen_bits_give_the_losses_of_the_same_numbers_in_32(kind, tmp_path):
    exact = {name: np.round(array * 32) / 32 for name, array in tensors_of("gpt2").items()}
    expected = losses(write_checkpoint(tmp_path, "gpt2", tensors=exact))
    if kind == "F16":
        data = save({name: array.astype(np.float16) for name, array in exact.items()})
    else:
        data = save(
            {name: (a.view(np.uint32) >> 16).astype(np.uint16) for name, a in exact.items()}
        )
        end = 8 + int.from_bytes(data[:8], "little")
        header = data[8:end].replace(b'"U16"', b'"BF16"')
        data = len(header).to_bytes(8, "little") + header + data[end:]
    (tmp_path / WEIGHTS).write_bytes(data)
    assert losses(tmp_path) == expected


def test_a_configs_entries_mean_what_they_do_in_transformers(tmp_path):
    write_checkpoint(tmp_path, "gpt1", n_head=4, num_attention_heads=2, n_inner=5)
    assert losses(tmp_path) == hugging_faces("tiny gpt1")


def test_a_tokenizers_options_and_added_tokens_are_honoured(tmp_path):
    size = len(tensors_of("gpt2")["wte.weight"])
    split_tokenizer(write_checkpoint(tmp_path, "gpt2", vocab_size=size + 1))
    spaced = tokenizer_of(str(tmp_path)).encode(" the").tolist()
    (tmp_path / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    (tmp_path / "added_tokens.json").write_text(json.dumps({"<pad>": size}))
    assert tokenizer_of(str(tmp_path)).encode("the<pad>").tolist() == [*spaced, size]
    (tmp_path / "added_tokens.json").write_text(json.dumps({"<pad>": 3}))
    assert_refused(tmp_path, '"<pad>" cannot be token 3')


@pytest.mark.parametrize("name", ["lm_head.bias", "score.weight", "h.2.ln_1.weight"])
def test_a_tensor_that_has_no_place_is_never_dropped(name, tmp_path):
    write_checkpoint(tmp_path, "gpt2", tensors=tensors_of("gpt2") | {name: np.ones(3)})
    assert_refused(tmp_path, f'has no place for "{name}"')


@pytest.mark.parametrize(
    "entry", [{"is_causal": False}, {"quantization_config": {"bits": 4}}, {"auto_map": {"a": "b"}}]
)
def test_an_entry_that_cannot_be_honoured_is_refused(entry, tmp_path):
    assert_refused(write_checkpoint(tmp_path, "gpt2", **entry), f" {next(iter(entry))}")


@pytest.mark.parametrize("way", ["../", "..\\", "C:", "{outside}/"])
def test_a_shard_cannot_be_outside_the_folder(way, tmp_path):
    folder = shard(write_checkpoint(write_checkpoint(tmp_path, "gpt2") / "inner", "gpt2"))
    name = way.format(outside=tmp_path) + WEIGHTS
    (folder / INDEX).write_text(json.dumps({"weight_map": {"wte.weight": name}}))
    assert_refused(folder, "in the same folder")


@pytest.mark.parametrize("file", [CONFIG, TOKENIZER, WEIGHTS, INDEX, "part-1.safetensors", MERGES])
def test_a_git_lfs_pointer_is_recognised(file, tmp_path):
    split_tokenizer(shard(write_checkpoint(tmp_path, "gpt2")))
    (tmp_path / file).write_text(POINTER)
    assert_refused(
        tmp_path, f"{file} is a Git LFS pointer, not the file itself; run `git lfs pull`"
    )


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        (TOKENIZER, "trainer_state.json", "Copy them from the model that this one was tuned from"),
        (WEIGHTS, "pytorch_model.bin", "convert it with transformers"),
        (CONFIG, "adapter_config.json", "merge it into its model"),
    ],
)
def test_a_folder_that_cannot_be_used_says_what_to_do(old, new, advice, tmp_path):
    (write_checkpoint(tmp_path, "gpt2") / old).rename(tmp_path / new)
    assert_refused(tmp_path, advice)


@pytest.mark.parametrize("file", ["part-1.safetensors", MERGES])
def test_a_stored_result_is_not_reused_after_a_change_that_keeps_size_and_date(file, tmp_path):
    def loss():
        experiment = build_experiment(pretrained=folder, steps=1, sweep={"lr": [1e-4]})
        (cell,) = sweep(experiment, jobs=1, store=tmp_path / "store").cells.values()
        return cell.val_loss

    folder = split_tokenizer(shard(write_checkpoint(tmp_path / "model", "gpt2")))
    before, path = loss(), folder / file
    data, status = path.read_bytes(), path.stat()
    if file == MERGES:
        last = data.rindex(b"\n", 0, len(data) // 2)
        path.write_bytes(data[: last + 1] + b"#version".ljust(len(data) - last - 1))
    else:
        path.write_bytes(data[:-64] + bytes(64))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    if os.name == "nt":  # It keeps no time of change but this one.
        os.utime(path)
    assert loss() != before


def test_a_model_that_changes_under_an_open_experiment_is_not_trained_in_its_old_shape(tmp_path):
    experiment = build_experiment(pretrained=write_checkpoint(tmp_path, "gpt2"))
    write_checkpoint(tmp_path, "gpt2", tensors=with_own_head("gpt2"))
    with pytest.raises(InputError, match="has changed; open the experiment again"):
        next(train(experiment))


@pytest.mark.parametrize("source", [Path("./gpt2"), "./gpt2", "gpt2/"], ids=repr)
def test_a_path_means_the_folder_and_never_the_release(source, tmp_path, monkeypatch):
    folder = write_checkpoint(tmp_path / "gpt2", "gpt2")
    monkeypatch.chdir(tmp_path)
    typed = source if isinstance(source, str) else "./gpt2"
    Path("mine.toml").write_text(f'pretrained = "{typed}"')
    experiments = [
        build_experiment(pretrained=source),
        build_experiment(run=[{"pretrained": source}]),
        build_experiment(model_name_or_path=source),
        build_experiment().with_pretrained(source),
        build_experiment(**parse_typed("pretrained", typed)),
        load_experiment("mine.toml"),
        build_experiment().overridden({"pretrained": source}),
        build_experiment().overridden(parse_overrides([f"pretrained={typed}"])),
    ]
    sources = [each.plans[0].settings.pretrained for each in experiments]
    sources += build_experiment(sweep={"pretrained": [source]}).grid.axes["pretrained"]
    assert "gpt2" not in sources
    assert all(folder.samefile(each) for each in sources)
