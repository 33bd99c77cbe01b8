"""Model updates on the device: verified by TUF, tried, and taken back if they fail."""
