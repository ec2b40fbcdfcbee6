"""Export in upstream MLIR's dialects."""
