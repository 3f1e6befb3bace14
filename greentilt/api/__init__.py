"""The Python interface: `Study`, and what its methods return."""
