"""The reference controller: a process of its own, which knows the daemon only by its public messages."""

# A daemon or a receiver that has been silent for this long is a fault. Both speak at least once a second.
MAX_SILENCE_S = 2.5
