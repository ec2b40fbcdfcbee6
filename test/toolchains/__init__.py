"""Other makers' compilers and checkers, and a browser. Without one a test is skipped, or in CI fails."""
