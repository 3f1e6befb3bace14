"""Which items serve the same need, and what follows from that for product pages and for lists."""
