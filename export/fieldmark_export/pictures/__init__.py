"""The picture branch: a fine-tuned ResNet-18, pruned and distilled."""
