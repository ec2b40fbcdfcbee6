"""`Tensor`, and the client that makes, fills and copies it."""
