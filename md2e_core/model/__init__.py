"""The network, written once in torch, and a stored model, which needs no torch."""
