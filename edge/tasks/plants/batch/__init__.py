"""What `edge analyze plants` writes."""
