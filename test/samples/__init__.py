"""Inputs that several files of tests share, and the judgement of their results."""
