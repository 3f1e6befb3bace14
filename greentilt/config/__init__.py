"""The one tree of settings behind YAML, flags and Python."""
