"""The page that the daemon serves, its JSON, and /metrics."""
