"""`role-large`, built from the parts that ship and two small encoders of the real ones' shape."""

import json
from random import Random

import numpy as np
import outside_models as outside
import pytest
import torch
from support import invented_accounts, invented_picture, run, written

from fieldmark.common.errors import FieldmarkError
from fieldmark.common.session import Session
from fieldmark.engine.engine import Engine
from fieldmark.engine.folders import SHIPPED_MODELS
from fieldmark.engine.manifest import read_manifest
from fieldmark_client import Account, Post
from fieldmark_export.examples import Example
from fieldmark_export.large import heads
from fieldmark_export.large.build import PARTS, Encoders, build_role_large

WIDTH = 768
LABELS = ("brand", "female", "male")


class Words(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = torch.nn.Embedding(40, 8), torch.nn.Linear(8, WIDTH)

    def forward(self, ids, mask):
        states = self.out(self.words(ids)).float() * mask[..., None]
        return states.sum(dim=1) / mask.sum(dim=1, keepdim=True)


class Colours(torch.nn.Linear):
    def forward(self, pixels):
        corners = (pixels[:, ::112, ::112] / 255).flatten(1).to(self.weight.dtype)
        return torch.nn.functional.normalize(super().forward(corners).float())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    work = tmp_path_factory.mktemp("large")
    outside.word_tokenizer(work / "words.json")
    torch.manual_seed(0)
    sources = Encoders(Colours(12, WIDTH).eval, Words().eval, lambda: work / "words.json")
    build_role_large(work / "models/role-large", sources=sources)
    return work / "models/role-large"


@pytest.fixture(scope="module")
def both(folder):
    engine = Engine({"role": SHIPPED_MODELS / "role", "large": folder})
    return lambda *accounts: [
        (result.predictions["role"], result.predictions["large"])
        for result in engine.classify_all(accounts)
    ]


def table(predictions):
    return np.array([[each.probabilities[label] for label in LABELS] for each in predictions], "f")


def test_it_is_role_with_the_shipped_correction_and_is_role_where_no_encoder_runs(both):
    accounts = [each for each in invented_accounts(40, pictures=0) if each.screen_name]
    small, large = zip(*both(*accounts), strict=True)
    text = heads.evidence_of(table(each.branches["sentence"] for each in large))
    inputs = {"role": table(small), "text": text, "ran": np.ones((len(text), 1), "f")}
    assert table(large) == pytest.approx(Session(PARTS / "correction.onnx").run(inputs), abs=2e-3)
    assert abs(table(large) - table(small)).max() > 0.05
    posts = Account(posts=[Post(text="So happy that my husband and I are home")] * 9)
    unread = Account(name="ሰላም"), Account(name="\u200b", description="\ufe0f")
    for role, own in both(posts, *unread, Account(name="Al", description="she/her")):
        assert (own.label, own.reason) == (role.label, role.reason)
        assert dict(own.probabilities) == pytest.approx(dict(role.probabilities), abs=2e-6)


def test_a_result_does_not_depend_on_its_batch(both):
    accounts = invented_accounts(12, pictures=0.5)
    for (_, together), account in zip(both(*accounts), accounts, strict=True):
        ((_, alone),) = both(account)
        assert together.branches == alone.branches
        assert dict(together.probabilities) == pytest.approx(dict(alone.probabilities), abs=2e-6)


def test_the_graphs_for_cuda_take_batches_and_agree_with_the_cpus(folder):
    pixels = np.stack([invented_picture(Random(n)).resize((224, 224)) for n in range(3)])
    ids = np.arange(12).reshape(3, 4)
    for name, inputs in (
        ("picture", {"pixels": pixels}),
        ("sentence", {"ids": ids, "mask": ids * 0 + 1}),
    ):
        int8, fp16 = (Session(folder / f"{name}.{kind}.onnx") for kind in ("int8", "fp16"))
        assert (int8.fixed_rows, fp16.fixed_rows) == (1, None)
        assert int8.run(inputs) == pytest.approx(fp16.run(inputs), abs=0.05)


def test_a_report_takes_it_in_the_place_of_role(folder, tmp_path, no_charts):
    rows = [{"id": str(n), "name": "Maria Quill", "description": f"bread {n}"} for n in range(60)]
    given = (
        written(tmp_path / "in.jsonl", *rows),
        "--out",
        tmp_path / "r",
        "--models",
        folder.parent,
    )
    assert run("analyze", *given, "--role", "role-large").exit_code == 0
    made = json.loads((tmp_path / "r/provenance.json").read_text())
    own, role = read_manifest(folder), read_manifest(SHIPPED_MODELS / "role")
    assert (made["models"]["role"], list(made["models"])) == (own.version, ["role", "bot"])
    assert own.share_calibration not in (None, role.share_calibration)
    assert "&#34;role-large&#34;" in (tmp_path / "r/report.html").read_text()
    assert "labels are brand, female, male" in run("analyze", *given, "--role", "bot").stderr


def test_a_failed_download_is_a_message_and_leaves_nothing(tmp_path):
    def refused():
        raise OSError("no route")

    with pytest.raises(FieldmarkError, match="from Hugging Face: no route"):
        build_role_large(tmp_path / "role-large", sources=Encoders(tokenizer=refused))
    assert not list(tmp_path.iterdir())


def test_a_correction_learns_to_follow_the_text_where_role_knows_nothing():
    truths = np.arange(6000) % 3
    examples = [Example(Account(name="a"), LABELS[each], "invented", 0) for each in truths]
    role = np.random.default_rng(0).dirichlet([50] * 3, len(truths)).astype("f")
    text = heads.evidence_of(np.eye(3, dtype="f")[truths] * 0.7 + 0.1)
    correction = Session(heads.fit_correction(role, text, examples, 0))
    found = correction.run({"role": role, "text": text, "ran": np.ones_like(role[:, :1])})
    assert (found.argmax(axis=1) == truths).all()
