"""What the CUDA and HIP devices share. Their drivers have the same streams, pools and graphs under other names."""
