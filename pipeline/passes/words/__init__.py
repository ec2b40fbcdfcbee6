"""Passes that build the types which a target lacks from 32-bit words."""
