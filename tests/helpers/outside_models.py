"""Small models that are trained and exported as their own libraries do by default."""

import json
from random import Random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = {
    "food": "bread Café soup rye хлеб a daily I fresh İzmir #Οδος",
    "sport": "match goal Fußball run футбол a daily I won",
}


def texts_and_labels(count, seed=0):
    random = Random(seed)
    labels = random.choices(list(WORDS), k=count)
    words = (random.choices(WORDS[label].split(), k=random.randint(1, 14)) for label in labels)
    return [" ".join(each) for each in words], labels


def counts_and_labels(count, seed=0):
    counts = np.random.default_rng(seed).integers(0, 2000, (count, 3)).astype(np.float32)
    return counts, np.array(["low", "middle", "high"])[(counts[:, :2] > 900).sum(axis=1)]


def exported(model, example, path, **options):
    onnx.save(to_onnx(model, example[:1], **options), path)
    return model


def text_pipeline(path, seed=0, **settings):
    texts, labels = texts_and_labels(80, seed)
    pipeline = make_pipeline(TfidfVectorizer(**settings), LogisticRegression()).fit(texts, labels)
    return exported(pipeline, np.array(texts), path)


def forest(path):
    counts, labels = counts_and_labels(200)
    return exported(RandomForestClassifier(10, random_state=0).fit(counts, labels), counts, path)


def word_tokenizer(path):
    words = ["[UNK]", "[PAD]", "[CLS]", *sorted({*" ".join(WORDS.values()).lower().split()})]
    tokenizer = Tokenizer(models.WordLevel({w: at for at, w in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.Lowercase(),
        pre_tokenizers.Whitespace(),
    )
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 2)])
    tokenizer.save(str(path))
    return tokenizer


def torch_export(network, examples, path, **options):
    import torch

    torch.onnx.export(network.eval(), examples, path, verbose=False, **options)
    return network


def hugging_face_classifier(folder):
    """A folder with the files, input names and open sizes that Optimum gives one."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    folder.mkdir()
    tokenizer = word_tokenizer(folder / "tokenizer.json")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    config = BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,
        pad_token_id=1,
        id2label={0: "NO", 1: "MAYBE", 2: "YES"},
        **sizes,
    )
    torch.manual_seed(0)
    network, names = BertForSequenceClassification(config), ("input_ids", "attention_mask")
    names += ("token_type_ids",)
    examples = {name: torch.ones(2, 5, dtype=torch.long) for name in names}
    shapes = {name: {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC} for name in names}
    torch_export(network, (), folder / "model.onnx", kwargs=examples, dynamic_shapes=shapes)
    config.save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 1e30}))
    tokenizer.enable_truncation(32)
    return network, tokenizer


def written_graph(path, inputs, nodes, outputs=("y",), **constants):
    """A graph from (name, element, shape) inputs and (operator, inputs, output, attributes)."""
    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), [out], **dict(*more)) for op, ins, out, *more in nodes],
        "test",
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path
