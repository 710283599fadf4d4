"""All of the CUDA path that can be run without CUDA."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from support import invented_accounts, invented_picture, run, saved, written

from fieldmark import runtime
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


@pytest.fixture
def small_sizes(monkeypatch):
    """The real ones take seconds to warm on a CPU."""
    monkeypatch.setattr(session, "CUDA_BATCH_SIZES", (1, 4))


@pytest.fixture
def runs(monkeypatch, small_sizes):
    """Each run's session, batch size and thread."""
    seen = []

    def recorded(self, inputs):
        seen.append((self, len(inputs["pixels"]), threading.current_thread()))
        return Session.run(self, inputs)

    monkeypatch.setattr(session.FixedSizeSession, "run", recorded)
    return seen


def test_each_session_sees_one_size_on_one_thread_and_answers_are_kept(runs):
    padded, plain = session.PaddedSession(INT8), Session(INT8)
    assert [size for _, size, _ in runs] == [1, 4]
    batches = [{"pixels": PIXELS[count % 2 : count]} for count in range(2, 12)]
    with ThreadPoolExecutor(4) as pool:
        for found, batch in zip(pool.map(padded.run, batches), batches, strict=True):
            assert np.array_equal(found, plain.run(batch))
    assert len(set(runs)) == 2
    assert len({thread for *_, thread in runs}) == 1


def test_the_smallest_size_that_fits_is_chosen(runs):
    padded = session.PaddedSession(INT8)
    runs.clear()
    for count in (1, 2, 9):
        padded.run({"pixels": PIXELS[:count]})
    assert [size for _, size, _ in runs] == [1, 4, 4, 4, 1]


@pytest.fixture
def failures(monkeypatch, small_sizes):
    """A stand-in device. Once it has seen a real picture, each run takes a failure, if any."""
    left, armed = [], []

    def flaky(self, inputs):
        armed.append(inputs["pixels"].std(axis=-1).any())  # The warm-up's pictures are grey.
        if any(armed) and left:
            raise left.pop()
        return Session.run(self, inputs)

    monkeypatch.setattr(session.FixedSizeSession, "run", flaky)
    monkeypatch.setattr(session, "CUDA", session.CPU)
    monkeypatch.setattr(session, "cuda_is_installed", lambda: True)
    monkeypatch.setattr("fieldmark.inference.engine.cuda_is_installed", lambda: True)
    return left


@pytest.mark.parametrize("count", [1, 1000])
def test_only_an_error_that_persists_ends_a_command(failures, tmp_path, count):
    avatar = base64.b64encode(saved(invented_picture(Random(0)))).decode()
    path = written(tmp_path / "in.jsonl", *({"id": name, "avatar": avatar} for name in "ab"))
    failures += [RuntimeError("CUDA failure 700")] * count
    options = ["--device", "cuda", "--model", "role", "--format", "jsonl"]
    outcome = run("classify", path, *options, "--models", tmp_path)
    if count == 1:
        assert (outcome.exit_code, outcome.stdout.count('"picture"')) == (0, 2)
    else:
        assert (outcome.exit_code, outcome.stdout) == (1, "")
        assert "the GPU has failed" in outcome.stderr
        assert "CUDA failure 700" in outcome.stderr


def test_loading_cuda_prints_nothing_among_the_results(monkeypatch, capsys):
    monkeypatch.setattr(runtime.onnxruntime, "cuda_version", "11.8")  # It warns of this one.
    runtime.load_cuda_libraries()
    printed = capsys.readouterr()
    assert (printed.out, "CUDA 11.8" in printed.err) == ("", True)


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


def test_the_device_check_passes_fp16_and_fails_wrong_answers(engine, small_sizes):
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
