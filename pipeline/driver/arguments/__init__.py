"""From what a user passes to a kernel, to what picks its code, its device and its grid."""
