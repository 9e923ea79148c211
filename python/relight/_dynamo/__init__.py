"""The back end for `torch.compile`. Only PyTorch imports it, by its entry point."""
