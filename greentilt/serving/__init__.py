"""From a finished run to lists."""
