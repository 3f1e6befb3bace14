"""Product carbon footprints: estimators that turn catalog rows into kg CO2e."""
