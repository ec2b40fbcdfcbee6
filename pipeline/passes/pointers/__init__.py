"""From pointers to the memory that each may point into, and an offset."""
