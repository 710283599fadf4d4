"""The plain way to run the same kinds of model: eager PyTorch and scikit-learn's vectorisers."""

import io
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from torchvision.models import ResNet18_Weights, resnet18

from fieldmark_client import Account


def texts_of(account: Account) -> list[str]:
    posts = "\n".join(post.text for post in account.posts)
    return [f"{account.name} {account.screen_name}", account.description, posts]


def text_model() -> Any:
    characters = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    return make_pipeline(make_union(characters, words), LogisticRegression(max_iter=20, tol=0.1))


class PlainRole:
    """Only its time is used, so the network keeps random weights, and there is no combiner."""

    def __init__(self, accounts: Sequence[Account], labels: Sequence[str]) -> None:
        torch.set_num_threads(1)  # Its cheapest setting in CPU time.
        fields = zip(*map(texts_of, accounts), strict=True)
        self.text_models = [text_model().fit(texts, labels) for texts in fields]
        self.network = resnet18(num_classes=4).eval()
        self.to_224_pixels = ResNet18_Weights.DEFAULT.transforms()

    @torch.inference_mode()
    def classify(self, account: Account) -> list[Any]:
        pairs = zip(self.text_models, texts_of(account), strict=True)
        branch_scores = [model.predict_proba([text]) for model, text in pairs]
        if account.avatar:
            picture = Image.open(io.BytesIO(account.avatar)).convert("RGB")
            branch_scores.append(self.network(self.to_224_pixels(picture)[None]).softmax(dim=1))
        return branch_scores
