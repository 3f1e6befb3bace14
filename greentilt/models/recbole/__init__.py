"""RecBole's model classes and checkpoints."""
