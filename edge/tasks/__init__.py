"""Tasks turn batches of frames into results."""
