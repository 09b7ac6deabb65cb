"""What edge-bench measures, and the peers it measures against."""
