"""The `edge-bench` command. It lives above `edge` because its peers and `train` need torch."""
