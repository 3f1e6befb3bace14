"""One reader for every table that users bring, and the writer of those they get."""
