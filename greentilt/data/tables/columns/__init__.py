"""Which column of a source is which: by the user's word, a known format, the headers, and the values."""
