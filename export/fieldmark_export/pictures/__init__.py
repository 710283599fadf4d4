"""The picture branch: a fine-tuned ResNet-18."""
