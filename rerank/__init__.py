"""Carbon-aware re-ranking: the re-rankers, and the kernel that makes and sweeps their lists."""
