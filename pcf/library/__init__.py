"""The shipped library of product types, and its reader."""
