"""`ruda.lib` on an NVIDIA GPU, beside the vendor's libraries as PyTorch calls them."""
