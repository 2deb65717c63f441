"""PyTorch's part of the checks."""
