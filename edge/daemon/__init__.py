"""Sources in, results out."""
