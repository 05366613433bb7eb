"""Writes pretrained.json: what Hugging Face's own classes make of the released and tiny models.

    python -m tests.reference.pretrained

It needs the `peers` extra, and `normlab download` first. Only the batches come from NormLab.
"""

import json
import tempfile
from pathlib import Path

from normlab.engine import build_experiment
from normlab.engine.pretrained.folder import CONFIG
from normlab.engine.pretrained.releases import RELEASES, file_of
from normlab.engine.text.corpus import Batches, load_corpus
from tests.checkpoints import with_own_head, write_checkpoint

FILE = Path(__file__).with_name("fixtures") / "pretrained.json"
PROMPT = "Once upon a time, the Queen opened the"
STEPS, LOGITS_KEPT = 4, 300  # at even spaces through the vocabulary


def kept(logits):
    return logits[:: max(1, len(logits) // LOGITS_KEPT)]


def _reference(source, folder):
    import torch
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    model = AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", use_kernels=False
    ).eval()
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokens = tokenizer(PROMPT, add_special_tokens=False).input_ids
    with torch.no_grad():
        logits = kept(model(torch.tensor([tokens[-16:]])).logits[0, -1]).tolist()

    settings = build_experiment(pretrained=source).plans[0].settings
    batches, losses = Batches(load_corpus(settings), settings), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=0)
    for step in range(STEPS):
        windows = torch.from_numpy(batches[step])
        guesses = model(windows[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(guesses.flatten(0, 1), windows[:, 1:].flatten())
        losses.append(loss.item())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return {"tokens": tokens, "logits": [round(each, 5) for each in logits], "losses": losses}


def main():
    references = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in RELEASES:
            tiny = write_checkpoint(Path(scratch, name), name, "transformer.")
            references[f"tiny {name}"] = _reference(tiny, tiny)
            write_checkpoint(tiny, name, "transformer.", with_own_head(name))
            references[f"tiny {name} with its own head"] = {
                "losses": _reference(tiny, tiny)["losses"]
            }
            references[name] = _reference(name, file_of(name, CONFIG).parent)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in references.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
