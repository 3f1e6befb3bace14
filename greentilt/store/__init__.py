"""The run folder: locations, claims, the stage cache, and the summary with its migrations."""
