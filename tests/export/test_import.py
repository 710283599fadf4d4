"""`fieldmark models import`: graphs from other tools give their own library's probabilities."""

import io
import json
import subprocess
import sys
from random import Random

import numpy as np
import outside_models as outside
import pandas as pd
import pytest
import torch
import torchvision
import transformers
from onnx import TensorProto
from outside_models import written_graph
from PIL import Image
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import ServerProcess, invented_picture, run, saved
from torchvision import transforms

import fieldmark
from fieldmark.common.errors import FieldmarkError
from fieldmark.engine.engine import Engine
from fieldmark.engine.features.pictures.decoding import Frame, decode_plain_jpeg
from fieldmark.engine.manifest import read_manifest
from fieldmark.engine.text_batches import similar_lengths
from fieldmark_client import Account, Client, Post

FLOAT, INT64, UINT8 = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
COUNTS = ("following", "followers", "post_count")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TEXTS = [
    *outside.texts_and_labels(20, seed=1)[0],
    "nothing known",
    "İZMİR #ΟΔΟΣ",
    "bread goal " * 40,
]
PICTURES = [
    saved(invented_picture(Random(n)).resize((150 + 40 * n, 200)), "PNG" if n % 2 else "JPEG")
    for n in range(6)
]
WEIGHTS = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)


def with_counts(rows):
    return [Account(**dict(zip(COUNTS, map(int, row), strict=True))) for row in rows]


def imported(source, out, *options):
    outcome = run("models", "import", source, "--out", out, *options)
    assert outcome.exit_code == 0, outcome.output


def table_of(results, name, labels):
    return np.array([[r.predictions[name].probabilities[n] for n in labels] for r in results])


def answers(source, accounts, **options):
    """Import a graph beside itself, and give its probabilities, with NaN for no label."""
    model = fieldmark.import_model(source, "own", source.parent / "models", **options)
    results = Engine({"own": model.folder}).classify_all(accounts)
    predictions = [result.predictions["own"] for result in results]
    return np.array([[p.probabilities.get(n, np.nan) for n in model.labels] for p in predictions])


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    """The folder of four imports, and for each some accounts, its labels and its own answers."""
    work = tmp_path_factory.mktemp("imports")
    out, cases = work / "models", {}
    pipeline = outside.text_pipeline(work / "tfidf.onnx", ngram_range=(1, 2))
    imported(work / "tfidf.onnx", out, "--labels", "sport,food", "--reads", "description")
    bios = [Account(description=text) for text in TEXTS]
    cases["tfidf"] = bios, pipeline.classes_, pipeline.predict_proba(TEXTS)

    forest, counts = outside.forest(work / "forest.onnx"), outside.counts_and_labels(30, 1)[0]
    imported(work / "forest.onnx", out, "--reads", ",".join(COUNTS))
    cases["forest"] = with_counts(counts), forest.classes_, forest.predict_proba(counts)

    torch.manual_seed(0)
    network = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4, 3)
    outside.torch_export(network, (torch.zeros(1, 3, 48, 64),), work / "net.onnx")
    assert (work / "net.onnx.data").exists()
    scaling = [",".join(map(str, each)) for each in (MEAN, STD)]
    imported(work / "net.onnx", out, "--labels=a,b,c", "--mean", scaling[0], "--std", scaling[1])
    steps = [transforms.Resize((48, 64)), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    pixels = [transforms.Compose(steps)(Image.open(io.BytesIO(each))) for each in PICTURES]
    expected = network(torch.stack(pixels)).softmax(1).detach().numpy()
    cases["net"] = [Account(avatar=each) for each in PICTURES], "abc", expected

    bert, tokenizer = outside.hugging_face_classifier(work / "bert")
    imported(work / "bert", out)
    logits = [bert(torch.tensor([tokenizer.encode(text).ids])).logits for text in TEXTS]
    posts = [Account(posts=[Post(text=text)]) for text in TEXTS]
    cases["bert"] = posts, ("NO", "MAYBE", "YES"), torch.cat(logits).softmax(1).detach().numpy()
    return out, cases


@pytest.mark.parametrize("device", ["cpu", "cpu-process"])
def test_over_grpc_each_gives_its_own_librarys_answers_alone_and_in_batches(four, device):
    out, cases = four
    with (
        ServerProcess("--models", out, "--workers", 1, "--device", device) as server,
        Client(server.address) as client,
    ):
        for name, (accounts, labels, expected) in cases.items():
            assert expected.std(axis=0).max() > 0.005
            alone = [client.classify_one(account, [name]) for account in accounts]
            for results in (alone, list(client.classify(accounts, [name]))):
                assert table_of(results, name, labels) == pytest.approx(expected, abs=1e-4), name
            assert server.metric("fieldmark_accounts_total", model=name) == 2 * len(accounts)
        nothing = client.classify_one(Account(followers=3)).predictions
        assert {nothing[name].reason for name in cases} == {"no_input"}
        if device == "cpu-process":
            on_device = sum(2 * len(cases[name][0]) for name in ("net", "bert"))
            assert server.metric("fieldmark_device_rows_total") >= on_device


def test_costs_are_measured_and_are_no_part_of_the_version(four, tmp_path):
    out, _ = four
    forest, net, bert = (read_manifest(out / n).branches[0] for n in ("forest", "net", "bert"))
    assert [each.cost.reads for each in (forest, net, bert)] == ["counts", "avatar", "posts"]
    assert [bool(each.cuda_graph) for each in (forest, net, bert)] == [False, True, True]
    assert net.cost.per_account > forest.cost.per_account > 0
    again = fieldmark.import_model(out.parent / "bert", None, tmp_path)
    assert again.version == read_manifest(out / "bert").version


def test_an_import_and_training_load_no_library_that_they_do_not_need(four, tmp_path):
    code = (
        "import sys, fieldmark; fieldmark.import_model(*sys.argv[1:]);"
        "print({'torch', 'sklearn', 'transformers'} & {*sys.modules});"
        "import fieldmark_export.custom.train; print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, four[0].parent / "bert", "own", tmp_path]
    assert subprocess.check_output(command, text=True) == "set()\nFalse\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"sublinear_tf": True},
        {"lowercase": False},
        *({"token_pattern": each} for each in ("[a-zA-Z0-9_]+", r"[#\d]?\w+", r"(?u)\b\w+\b")),
    ],
    ids=str,
)
def test_tf_idf_settings(tmp_path, settings):
    pipeline = outside.text_pipeline(tmp_path / "m.onnx", **settings)
    found = answers(tmp_path / "m.onnx", [Account(description=text) for text in TEXTS])
    assert found == pytest.approx(pipeline.predict_proba(TEXTS), abs=1e-4)


@pytest.mark.parametrize("pattern", [r"\b\w[\w']+\b", r"[^\W\d]+", r"#(\w+)"])
def test_a_pattern_that_would_find_other_words_is_refused(tmp_path, pattern):
    outside.text_pipeline(tmp_path / "m.onnx", token_pattern=pattern)
    with pytest.raises(FieldmarkError, match="other words than scikit-learn"):
        answers(tmp_path / "m.onnx", [])


def test_fields_are_joined_in_order_and_a_reshare_is_the_same_in_both_forms(tmp_path):
    pipeline = outside.text_pipeline(tmp_path / "m.onnx", ngram_range=(1, 2))
    own, marked = Post(text="soup"), Post(text="RT @bo: goal")
    accounts = [
        Account(name="rye", description="won", posts=[shared, own])
        for shared in (marked, Post(text="goal", reshare_of="1"))
    ]
    for reads, text in (("posts,name", "soup rye"), ("name,reshares", "rye goal")):
        found = answers(tmp_path / "m.onnx", accounts, reads=reads)
        assert found == pytest.approx(pipeline.predict_proba([text] * 2), abs=1e-4)


def test_a_data_frames_columns_are_found_by_name_and_an_imputer_gets_absent_counts(tmp_path):
    (texts, labels), counts = outside.texts_and_labels(60), outside.counts_and_labels(60)[0]
    frame = pd.DataFrame({"followers_count": counts[:, 0], "bio": pd.Series(texts, dtype=object)})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["followers_count"]), (TfidfVectorizer(), "bio"))
    model = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    outside.exported(model, frame, tmp_path / "m.onnx")
    accounts = [Account(description="rye", followers=0), Account(description="goal"), Account()]
    found = answers(tmp_path / "m.onnx", accounts, reads="description")
    rows = pd.DataFrame({"followers_count": [0, np.nan], "bio": ["rye", "goal"]})
    assert found[:2] == pytest.approx(model.predict_proba(rows), abs=1e-4)
    assert np.isnan(found[2]).all()


def linear(path, *more_nodes, rows=None, element=FLOAT, weights=WEIGHTS, **others):
    nodes = [("Cast", "x", "f", {"to": FLOAT}), ("MatMul", "f w", "z"), *more_nodes]
    outputs = others.pop("outputs", [nodes[-1][2]])
    return written_graph(path, [("x", element, [rows, 3])], nodes, outputs, w=weights, **others)


ROWS = np.array([[0, 1, 2], [2, 0, 1], [1, 1, 0], [3, 0, 0], [0, 0, 1]])
ONE = WEIGHTS[:, :1]


@pytest.mark.parametrize(
    ("nodes", "settings"),
    [
        ([], {}),
        ([], {"rows": 2}),
        ([], {"element": INT64}),
        ([("Softmax", "z", "y")], {}),
        ([("Squeeze", "z", "y")], {"rows": 1}),
        ([("LogSoftmax", "z", "y")], {}),
        ([("Neg", "z", "hidden"), ("Identity", "z", "logits")], {"outputs": ["hidden", "logits"]}),
        # It subtracts the batch's mean, which is only nothing for an account by itself.
        (
            [("ReduceMean", "z", "m", {"axes": [0]}), ("Sub", "z m", "d"), ("Add", "z d", "y")],
            {},
        ),
    ],
    ids=[
        "logits",
        "fixed batch",
        "integers",
        "probabilities",
        "squeezed",
        "logs",
        "two outputs",
        "mixes rows",
    ],
)
def test_forms_of_a_graph(tmp_path, nodes, settings):
    graph = linear(tmp_path / "m.onnx", *nodes, **settings)
    found = answers(graph, [*with_counts(ROWS), Account(followers=1)], reads=COUNTS, labels="a,b,c")
    assert found[:-1] == pytest.approx(softmax(ROWS @ WEIGHTS, axis=1), abs=1e-5)
    assert np.isnan(found[-1]).all()


@pytest.mark.parametrize("nodes", [[], [("Sigmoid", "z", "y")]], ids=["logit", "probability"])
def test_one_score_is_the_second_labels(tmp_path, nodes):
    graph = linear(tmp_path / "m.onnx", *nodes, weights=ONE)
    found = answers(graph, with_counts(ROWS), reads=COUNTS, labels="no,yes")
    assert found == pytest.approx(expit(ROWS @ ONE * [-1, 1]), abs=1e-5)


def test_a_thousand_labels(tmp_path):
    weights = np.random.default_rng(0).normal(size=(3, 1000)).astype(np.float32)
    graph = linear(tmp_path / "m.onnx", weights=weights)
    found = answers(graph, with_counts(ROWS), reads=COUNTS, labels=range(1000))
    assert found == pytest.approx(softmax(ROWS @ weights, axis=1), abs=1e-5)


def test_an_output_that_is_not_a_number_fails_its_account_alone(tmp_path):
    graph = linear(tmp_path / "m.onnx", ("Div", "z f", "y"))
    model = fieldmark.import_model(graph, "own", tmp_path, reads=COUNTS, labels="a,b,c")
    results = Engine({"own": model.folder}).classify_all(with_counts([[0, 0, 0], [1, 2, 3]]))
    failed = "own could not classify this account (ArithmeticError)"
    assert [result.error.message for result in results] == [failed, ""]


def corner(path, element, shape, is_last):
    """Its logits are the three channels of the top left pixel."""
    flat = [("Transpose", "f", "t", {"perm": [0, 1, 2, 3] if is_last else [0, 2, 3, 1]})]
    nodes = [("Cast", "x", "f", {"to": FLOAT}), *flat, ("Flatten", "t", "r")]
    nodes += [("Gather", "r first", "g", {"axis": 1}), ("Mul", "g scale", "y")]
    scale = np.float32(1 / 255 if element == UINT8 else 1)
    return written_graph(path, [("x", element, shape)], nodes, first=[0, 1, 2], scale=scale)


@pytest.mark.parametrize(
    ("element", "shape", "options", "expected"),
    [
        (FLOAT, [None, 3, 8, 6], {}, [1, 0.4, 0]),
        (UINT8, [None, 8, 6, 3], {}, [1, 0.4, 0]),
        (TensorProto.FLOAT16, [None, 3, None, None], {"size": 4, "bgr": True}, [0, 0.4, 1]),
        (FLOAT, [None, 8, 8, 3], {"mean": 0.5, "std": "0.5,1,2"}, [1, -0.1, -0.25]),
        (FLOAT, [None, 3, 4, 4], {"resize": 20}, [0, 0, 1]),
        (FLOAT, [None, 1, 30, 30], {}, [0.533] * 3),
    ],
)
def test_pixels(tmp_path, element, shape, options, expected):
    picture = Image.new("RGB", (90, 90), (255, 102, 0))
    picture.paste((0, 0, 255), (28, 28, 62, 62))
    graph = corner(tmp_path / "m.onnx", element, shape, shape[3] == 3)
    found = answers(graph, [Account(avatar=saved(picture))], labels="r,g,b", **options)
    assert found[0] == pytest.approx(softmax(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 14}, "crop_pct": 0.875, "resample": 3}),
        ("MobileViT", {"size": {"shortest_edge": 17}, "crop_size": {"height": 14, "width": 14}}),
        *((each, {}) for each in ("Beit", "Bit", "CLIP", "DeiT", "Siglip", "ViT")),
        *((f"MobileNetV{each}", {}) for each in (1, 2)),
    ],
)
def test_an_image_exports_files_give_its_preparation(tmp_path, kind, settings):
    processor = getattr(transformers, f"{kind}ImageProcessorPil")(**settings)
    processor.save_pretrained(tmp_path / "export")
    transformers.ResNetConfig(id2label={0: "r", 1: "g", 2: "b"}).save_pretrained(
        tmp_path / "export"
    )
    corner(tmp_path / "export/model.onnx", FLOAT, [None] * 4, False)
    images = [Image.open(io.BytesIO(each)) for each in PICTURES]
    expected = softmax(np.array(processor(images).pixel_values)[:, :, 0, 0], axis=1)
    found = answers(tmp_path / "export", [Account(avatar=each) for each in PICTURES])
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("length", [None, 6], ids=["any length", "a fixed length"])
def test_a_graph_with_no_mask_is_padded_only_if_its_length_is_fixed(tmp_path, length):
    tokenizer = outside.word_tokenizer(tmp_path / "words.json")
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 2))
    nodes = [("Gather", "table x", "g"), ("ReduceMean", "g", "y", {"axes": [1], "keepdims": 0})]
    inputs = [("x", TensorProto.INT32, [None, length])]
    graph = written_graph(tmp_path / "m.onnx", inputs, nodes, table=table.astype(np.float32))
    if length:
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length, pad_id=1)
    expected = [softmax(table[tokenizer.encode(text).ids].mean(axis=0)) for text in TEXTS]
    accounts = [Account(description=text) for text in TEXTS]
    found = answers(graph, accounts, labels="a,b", tokenizer=tmp_path / "words.json")
    assert found == pytest.approx(np.array(expected), abs=1e-5)


def test_a_convolution_gets_enough_tokens_and_pytorchs_mask_marks_the_padding(tmp_path):
    tokenizer = outside.word_tokenizer(tmp_path / "words.json")
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 2)).astype(np.float32)
    nodes = [
        ("Where", "src_key_padding_mask zero x", "ids"),
        ("Gather", "ids fifth", "id", {"axis": 1}),
        ("Gather", "table id", "y"),
    ]
    inputs = [("x", INT64, [None, None]), ("src_key_padding_mask", TensorProto.BOOL, [None, None])]
    graph = written_graph(tmp_path / "m.onnx", inputs, nodes, table=table, zero=0, fifth=4)
    accounts = [Account(description=text) for text in ("rye", "rye rye rye soup")]
    found = answers(graph, accounts, labels="a,b", tokenizer=tmp_path / "words.json")
    assert found == pytest.approx(softmax(table[[0, tokenizer.token_to_id("soup")]], 1), abs=1e-5)


@pytest.mark.parametrize("resize", [None, 12])
def test_a_stretch_and_a_crop_are_torchvisions(tmp_path, resize):
    graph = corner(tmp_path / "m.onnx", FLOAT, [None, 3, 9, 9], False)
    steps = [transforms.Resize(resize or (9, 9)), transforms.CenterCrop(9), transforms.ToTensor()]
    pixels = [transforms.Compose(steps)(Image.open(io.BytesIO(each))) for each in PICTURES]
    found = answers(
        graph, [Account(avatar=each) for each in PICTURES], labels="r,g,b", resize=resize
    )
    assert found == pytest.approx(softmax(np.array(pixels)[:, :, 0, 0], axis=1), abs=1e-4)


@pytest.mark.parametrize("side", [32, 300])
def test_a_jpeg_is_decoded_whole_to_pillows_pixels(side):
    expected = Image.open(io.BytesIO(PICTURES[4])).resize((side, side), Image.Resampling.BILINEAR)
    assert np.array_equal(decode_plain_jpeg(PICTURES[4], Frame(side, side)), expected)


def test_texts_run_in_groups_with_little_padding():
    groups = similar_lengths(np.array([5, 40, 9, 38, 100, 6, 31]), 12)
    assert [group.tolist() for group in groups] == [[4], [1, 3, 6], [2, 5, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"reads": "followers"},
            r'input "x" \(float, shape \[\?, 3\]\) takes 3 numbers.* gives it 1',
        ),
        ({"reads": "description"}, 'input "x" .* takes 3 numbers'),
        ({"reads": [*COUNTS, "avatar"]}, 'no input can take avatar. .* "x"'),
        ({"reads": "bio"}, "'bio'; the fields are name, "),
        ({"labels": None}, "give --labels"),
        ({"labels": "a,b"}, 'output "z" .* has 3 scores an account, and there are 2 labels'),
        ({"labels": "a,b,a"}, "'a' twice"),
        ({"labels": "a,,c"}, "none of them blank"),
        ({"graph_output": "y"}, "no output 'y' of scores. Its outputs are \"z\""),
        ({"mean": "red"}, "--mean takes numbers"),
    ],
)
def test_a_mismatch_is_named_and_leaves_the_earlier_model(tmp_path, options, message):
    graph, right = linear(tmp_path / "m.onnx"), {"reads": COUNTS, "labels": "a,b,c"}
    earlier = fieldmark.import_model(graph, "own", tmp_path / "out", **right)
    with pytest.raises(FieldmarkError, match=message):
        fieldmark.import_model(graph, "own", tmp_path / "out", **right | options)
    assert list((tmp_path / "out").iterdir()) == [earlier.folder]
    assert read_manifest(earlier.folder).version == earlier.version


def test_what_is_no_classifier_or_cannot_run_is_refused(tmp_path, four):
    def refusal(source, **options):
        with pytest.raises(FieldmarkError) as error:
            fieldmark.import_model(source, "own", tmp_path / "out", **options)
        return str(error.value)

    counts, labels = outside.counts_and_labels(50)
    several = RandomForestClassifier(2).fit(counts, counts > 900)
    for model in (LinearSVC().fit(counts, labels), LinearRegression().fit(counts, counts), several):
        outside.exported(model, counts, path := tmp_path / "m.onnx")
        assert "predict_proba" in refusal(path, reads=COUNTS, labels="high,low,middle")
    work = four[0].parent
    assert "in another place" in refusal(work / "forest.onnx", reads=COUNTS, labels="low,b,c")
    assert "not an ONNX graph" in refusal(work / "bert/config.json")
    assert "holds no .onnx file" in refusal(tmp_path / "out")
    assert "is not a tokenizer.json" in refusal(work / "bert", tokenizer=work / "bert/config.json")
    assert "99 token ids (--max-tokens)" in refusal(work / "bert", max_tokens=99)
    (work / "bert/preprocessor_config.json").write_text('{"image_processor_type": "LevitImage"}')
    assert "LevitImage, whose steps" in refusal(work / "bert")
    (work / "bert/preprocessor_config.json").unlink()
    assert "by 255" in refusal(work / "net.onnx", labels="a,b,c", mean=124, std=58)
    assert "give --size" in refusal(corner(path, FLOAT, [None] * 4, False), labels="a,b,c")
    path.write_bytes((work / "net.onnx").read_bytes())
    assert "net.onnx.data" in refusal(path, labels="a,b,c")


def test_a_folder_whose_graph_has_another_input_is_refused_by_name(tmp_path):
    graph = linear(tmp_path / "m.onnx")
    model = fieldmark.import_model(graph, "own", tmp_path / "out", reads=COUNTS, labels="a,b,c")
    content = json.loads((manifest := model.folder / "manifest.json").read_text())
    content["branches"][0]["input"]["featuriser"]["feeds"][0]["input"] = "wrong"
    manifest.write_text(json.dumps(content))
    for command in (["classify", "--text", "hi"], ["serve", "--port", 0, "--metrics-port", 0]):
        arguments = [sys.executable, "-m", "fieldmark", *command, "--models", tmp_path / "out"]
        said = subprocess.run(list(map(str, arguments)), capture_output=True, text=True).stderr
        assert f"{model.folder} cannot be run" in said
        assert "wrong" in said
        assert "Traceback" not in said
