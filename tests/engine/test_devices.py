"""The CUDA path inside one process, as far as it can be run on the CPU provider."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import invented_accounts, invented_picture, run, saved, wait_until, written

from fieldmark.api.models import shipped_engine
from fieldmark.common import session as runtime
from fieldmark.common.errors import CudaUnavailable
from fieldmark.common.session import CPU, IR_VERSION, Session
from fieldmark.engine.devices import accelerator, batcher
from fieldmark.engine.devices import cuda as device_session
from fieldmark.engine.devices.batcher import Batcher
from fieldmark.engine.devices.check import compare
from fieldmark.engine.devices.cuda import Buffers
from fieldmark.engine.engine import load_engine
from fieldmark.engine.features.pictures.decoding import SIDE
from fieldmark.engine.folders import SHIPPED_MODELS

HALF, INT8 = (SHIPPED_MODELS / f"role/picture.{kind}.onnx" for kind in ("fp16", "int8"))
PIXELS = np.stack([invented_picture(Random(n)).resize((SIDE, SIDE)) for n in range(11)])

without_cuda = pytest.mark.skipif(runtime.cuda_is_installed(), reason="needs no CUDA")


def lookup_graph():
    """Two inputs of any width: the sum of a table's values at the ids, times the weights."""
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "ids"], ["values"]),
            helper.make_node("Mul", ["values", "weights"], ["terms"]),
            helper.make_node("ReduceSum", ["terms", "axes"], ["sums"]),
        ],
        "lookup",
        [
            helper.make_tensor_value_info("ids", TensorProto.INT64, ["rows", "width"]),
            helper.make_tensor_value_info("weights", TensorProto.FLOAT, ["rows", "width"]),
        ],
        [helper.make_tensor_value_info("sums", TensorProto.FLOAT, ["rows", 1])],
        [
            numpy_helper.from_array(np.arange(100, dtype=np.float32), "table"),
            numpy_helper.from_array(np.array([1]), "axes"),
        ],
    )
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def lookup(*rows):
    return {"ids": np.array(rows), "weights": np.full(np.shape(rows), 2, np.float32)}


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """The real ones take seconds to warm on a CPU."""
    monkeypatch.setattr(device_session, "BATCH_SIZES", (1, 4))
    shipped_engine.cache_clear()
    yield
    shipped_engine.cache_clear()


@pytest.fixture
def runs(monkeypatch):
    """Each run's rows, padded size and thread."""
    seen, original = [], Buffers.run

    def recorded(self, parts, rows):
        seen.append((rows, len(next(iter(self._host.values()))), threading.current_thread()))
        return original(self, parts, rows)

    monkeypatch.setattr(Buffers, "run", recorded)
    return seen


def test_calls_from_many_threads_run_on_one_and_keep_their_answers(runs):
    device, plain = Batcher(CPU), Session(INT8)
    device.load("picture", INT8)
    batches = [{"pixels": PIXELS[count % 2 : count]} for count in range(2, 12)]
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(device.run, ["picture"] * len(batches), batches)
        for found, batch in zip(outputs, batches, strict=True):
            assert np.array_equal(found, plain.run(batch))
    assert len({thread for *_, thread in runs}) == 1
    assert all(size == (1 if rows == 1 else 4) for rows, size, _ in runs)


def test_waiting_calls_of_one_shape_share_a_batch_and_a_bad_one_fails_alone(runs):
    device, go_on = Batcher(CPU), threading.Event()
    device.load("lookup", lookup_graph())
    device._thread.submit(go_on.wait, 60)
    calls = [lookup([1, 2]), lookup([5]), lookup([3, 4], [5, 6]), lookup([999]), lookup([7, 8])]
    with ThreadPoolExecutor(len(calls)) as pool:
        outputs = []
        for call in calls:
            outputs.append(pool.submit(device.run, "lookup", call))
            wait_until(lambda: len(device._waiting) == len(outputs))
        go_on.set()
    assert "out of data bounds" in str(outputs.pop(3).exception())
    assert [each.result().ravel().tolist() for each in outputs] == [[6], [10], [14, 22], [30]]
    assert [rows for rows, *_ in runs[:2]] == [4, 2]


@pytest.fixture
def stand_in(monkeypatch):
    """CUDA is played by the CPU provider. Gives the graphs that were opened on it."""
    opened = []

    def open_on_cpu(graph, _provider):
        opened.append(graph)
        return device_session.DeviceSession(graph, CPU)

    monkeypatch.setattr(batcher, "DeviceSession", open_on_cpu)
    monkeypatch.setattr(accelerator, "cuda_is_installed", lambda: True)
    return opened


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_cuda_starts_at_the_first_picture_and_only_once(stand_in, device):
    engine = load_engine(None, device)
    assert len(list(engine.classify_all(invented_accounts(30, pictures=0)))) == 30
    assert stand_in == []
    results = list(engine.classify_all(invented_accounts(60, pictures=1)))
    assert all("picture" in result.predictions["role"].branches for result in results)
    assert (stand_in, engine.device) == ([HALF], "cuda")


@pytest.mark.parametrize("count", [1, 1000])
def test_only_an_error_that_persists_ends_a_command(stand_in, monkeypatch, tmp_path, count):
    failures, original = [RuntimeError("CUDA failure 700")] * count, Buffers.run

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return original(*arguments)

    monkeypatch.setattr(Buffers, "run", flaky)
    avatar = base64.b64encode(saved(invented_picture(Random(0)))).decode()
    path = written(tmp_path / "in.jsonl", *({"id": name, "avatar": avatar} for name in "ab"))
    outcome = run("classify", path, "--device", "cuda", "--model", "role", "--format", "jsonl")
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
def test_a_silent_fall_back_is_caught_and_auto_says_so(engine, monkeypatch, caplog):
    monkeypatch.setattr(accelerator, "cuda_is_installed", lambda: True)
    accounts = invented_accounts(3, pictures=1)
    with pytest.raises(CudaUnavailable):
        list(load_engine(None, "cuda").classify_all(accounts))
    auto = load_engine(None, "auto")
    assert list(auto.classify_all(accounts)) == list(engine.classify_all(accounts))
    assert auto.device == "cpu"
    assert caplog.text.count("the models run on the CPU") == 1


def test_the_device_check_passes_fp16_and_fails_wrong_answers(engine, stand_in):
    accounts, other = invented_accounts(24, pictures=1), load_engine(None, "cuda", ["role"])
    comparison = compare(engine, other, "role", accounts)
    assert comparison.agrees
    assert comparison.largest_gap > 0
    ((picture, half),) = other.models["role"].unfused.items()
    other.models["role"].unfused[picture] = lambda inputs: half(inputs)[:, ::-1]
    assert not compare(engine, other, "role", accounts).agrees


def test_the_device_check_prints_a_row_per_model():
    outcome = run("check-device", "--device", "cpu", "--accounts", 8)
    rows = [line.split()[:3] for line in outcome.stdout.splitlines()[2:]]
    assert rows == [[name, CPU, "1.000"] for name in ("bot", "role")]
