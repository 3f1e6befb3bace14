"""Carbon-aware re-ranking: the lambda rule, its sweep and the choice of a setting."""
