"""shrink: the smallest form of some vectors that is good enough."""
