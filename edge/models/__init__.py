"""The shipped networks, each beside its card."""
