"""Building a model's tokenizer from its files, as transformers does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError, shown
from normlab.engine.pretrained.config import config_of
from normlab.engine.pretrained.folder import (
    ADDED_TOKENS,
    MERGES,
    SPECIAL_TOKENS,
    TOKENIZER,
    TOKENIZER_CONFIG,
    VOCABULARY,
    find,
    lacks,
    read_json,
)
from normlab.engine.pretrained.releases import RELEASES, file_of, folder_of

_KINDS = {"OpenAIGPTTokenizer": "gpt1", "GPT2Tokenizer": "gpt2"}  # by tokenizer_class
_UNKNOWN = {"gpt1": "<unk>", "gpt2": "<|endoftext|>"}
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def read_tokenizer(source: str) -> Any:
    """A `tokenizers.Tokenizer`."""
    if source in RELEASES:
        return _from_json(file_of(source, TOKENIZER))
    folder = folder_of(source)
    options = read_json(find(folder, TOKENIZER_CONFIG))
    if "added_tokens_decoder" not in options:  # which took the place of these two files
        added = read_json(find(folder, ADDED_TOKENS))
        options |= read_json(find(folder, SPECIAL_TOKENS))
        options["added_tokens_decoder"] = {str(number): token for token, number in added.items()}
    if path := find(folder, TOKENIZER):
        tokenizer = _from_json(path)
    else:
        tokenizer = _from_merges(folder, options, config_of(source).settings["architecture"])
    try:
        _apply(options, tokenizer)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"the tokenizer's files in {folder} do not fit together ({error}); save them again "
            "with `tokenizer.save_pretrained`"
        ) from error
    return tokenizer


def _from_json(path: Path) -> Any:
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # it raises nothing more particular
        raise InputError(f"{path} is damaged ({error})") from error


def _from_merges(folder: Path, options: Mapping[str, Any], architecture: str) -> Any:
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

    vocabulary, merges = find(folder, VOCABULARY), find(folder, MERGES)
    if not (vocabulary and merges):
        raise lacks(
            folder,
            f"{TOKENIZER}, nor {VOCABULARY} with {MERGES}",
            "a Trainer saves them only if it is given the tokenizer. Copy them from the model that "
            "this one was tuned from, or call `tokenizer.save_pretrained` on this folder",
        )
    named = str(options.get("tokenizer_class") or "").removesuffix("Fast")
    if not (kind := _KINDS.get(named) if named else architecture):
        raise lacks(
            folder, TOKENIZER, f"its {shown(named)} needs one, which `save_pretrained` writes"
        )
    unknown = options.get("unk_token") or _UNKNOWN[kind]
    try:
        unknown = _content(unknown)
        marks = {"unk_token": unknown, "end_of_word_suffix": "</w>"} if kind == "gpt1" else {}
        tokenizer = Tokenizer(models.BPE(read_json(vocabulary), _pairs(merges), **marks))
    except InputError:
        raise
    except Exception as error:  # it raises nothing more particular
        raise InputError(f"{vocabulary} or its {MERGES} is damaged ({error})") from error
    if kind == "gpt1":
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.BPEDecoder(suffix="</w>")
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
    if tokenizer.token_to_id(unknown) is not None:
        tokenizer.add_special_tokens([unknown])
    return tokenizer


def _pairs(merges: Path) -> list[tuple[str, str]]:
    """The library's own reader takes an empty file, or one with CR line ends, to have none."""
    lines = merges.read_text("utf-8-sig").split("\n")
    if not any(lines):
        raise InputError(f"{merges} is empty; copy or download it again")
    pairs = [line.strip(" ").partition(" ") for line in lines if not line.startswith("#version")]
    return [(left, right) for left, _, right in pairs if left]


def _content(token: Any) -> str:
    """A token is stored as its text, or as a table with its flags."""
    return token if isinstance(token, str) else str(token["content"])


def _apply(options: Mapping[str, Any], tokenizer: Any) -> None:
    """Those of a tokenizer's options that change how a text is cut."""
    from tokenizers import AddedToken, pre_tokenizers

    if (
        options.get("add_prefix_space")
        and type(tokenizer.pre_tokenizer) is pre_tokenizers.ByteLevel
    ):
        tokenizer.pre_tokenizer.add_prefix_space = True
    tokenizer.encode_special_tokens = bool(options.get("split_special_tokens"))
    special = [value for key, value in options.items() if key.endswith("_token")]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        listed = options.get(key) or []
        special += listed.values() if isinstance(listed, dict) else listed
    special = [_content(token) for token in special if isinstance(token, str | dict)]
    added = {int(number): token for number, token in options["added_tokens_decoder"].items()}
    whole = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    for number, token in sorted(added.items()):
        content = _content(token)
        if isinstance(token, dict):
            flags = {flag: token[flag] for flag in _FLAGS if flag in token}
            tokenizer.add_tokens([AddedToken(content, **flags)])
        elif content not in whole:
            tokenizer.add_tokens([AddedToken(content, special=content in special)])
        if tokenizer.token_to_id(content) != number:
            raise ValueError(f"{shown(content)} cannot be token {number}")
        whole.add(content)
    known = (each for each in special if tokenizer.token_to_id(each) is not None)
    tokenizer.add_special_tokens([each for each in known if each not in whole])
