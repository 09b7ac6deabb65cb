"""What a pipeline's process does with each kind of source."""
