"""From a stored run to candidates and lists."""
