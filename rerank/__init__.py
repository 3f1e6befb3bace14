"""Carbon-aware re-ranking: the rules, their sweeps, and what a saving rests on."""
