"""All of the CUDA path that can be run without CUDA."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from support import invented_accounts, invented_picture, run

from fieldmark.features.picture import SIDE
from fieldmark.inference import session
from fieldmark.inference.device_check import compare
from fieldmark.inference.engine import load_engine
from fieldmark.inference.folders import SHIPPED_MODELS
from fieldmark.runtime import Session

HALF, INT8 = (
    (SHIPPED_MODELS / f"role/picture.{kind}.onnx").read_bytes() for kind in ("fp16", "int8")
)
PIXELS = np.stack([invented_picture(Random(n)).resize((SIDE, SIDE)) for n in range(11)])

without_cuda = pytest.mark.skipif(
    session.cuda_is_installed(), reason="needs a machine without CUDA"
)


def test_batches_are_padded_to_the_warmed_sizes_and_keep_their_answers():
    padded, plain = session.PaddedSession(INT8), Session(INT8)
    padded.warm()
    batches = [{"pixels": PIXELS[count % 2 : count]} for count in range(2, 12)]
    with ThreadPoolExecutor(4) as pool:
        for found, batch in zip(pool.map(padded.run, batches), batches, strict=True):
            assert np.array_equal(found, plain.run(batch))
    assert tuple(padded._bound) == session.CUDA_BATCH_SIZES


def test_the_smallest_size_that_fits_is_chosen():
    padded = session.PaddedSession(INT8)
    padded.run({"pixels": PIXELS})
    assert list(padded._bound) == [8, 4]


@without_cuda
@pytest.mark.parametrize("command", [["serve", "--device", "cuda"], ["check-device"]])
def test_cuda_is_refused_with_the_reason(command):
    outcome = run(*command)
    assert outcome.exit_code == 1
    assert "CUDA cannot be used: this ONNX Runtime has no CUDA provider" in outcome.stderr


@without_cuda
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_silent_fall_back_is_caught_and_auto_says_so(monkeypatch, caplog):
    for module in ("engine", "session"):
        monkeypatch.setattr(f"fieldmark.inference.{module}.cuda_is_installed", lambda: True)
    with pytest.raises(session.CudaUnavailable):
        load_engine(None, "cuda", ["role"])
    assert load_engine(None, "auto", ["role"]).device == "cpu"
    assert "the models run on the CPU" in caplog.text


def test_the_device_check_passes_fp16_and_fails_wrong_answers(engine):
    accounts = invented_accounts(24, pictures=1)
    other = load_engine(None, "cpu", ["role"])
    role = other.models["role"]
    picture = [branch.name for branch in role.manifest.branches].index("picture")
    role.sessions[picture] = half = session.PaddedSession(HALF)
    comparison = compare(engine, other, "role", accounts)
    assert comparison.agrees
    assert comparison.largest_gap > 0
    half.run = lambda inputs: session.PaddedSession.run(half, inputs)[:, ::-1]
    assert not compare(engine, other, "role", accounts).agrees


def test_the_device_check_prints_a_row_per_model():
    outcome = run("check-device", "--device", "cpu", "--accounts", 8)
    rows = [line.split()[:3] for line in outcome.stdout.splitlines()[2:]]
    assert rows == [[name, session.CPU, "1.000"] for name in ("bot", "role")]
