"""What `edge log` makes of the on-disk log. It stands above both edge.records and edge.offline."""
