"""Layers of neural networks, with the names, arguments and results of `torch.nn.functional`."""

__all__: list[str] = []
