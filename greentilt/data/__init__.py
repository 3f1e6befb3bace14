"""Users' tables, the log and its splits, the catalog and its indicators."""
