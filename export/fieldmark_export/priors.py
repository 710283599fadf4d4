"""The mix of classes that each shipped model's probabilities assume."""

PRIORS = {
    "role": {"brand": 0.25, "female": 0.375, "male": 0.375},
    "bot": {"bot": 0.15, "human": 0.85},
}
