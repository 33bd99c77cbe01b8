"""Latency as a Python caller sees it, for our back ends and for peers."""
