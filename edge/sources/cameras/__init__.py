"""Live cameras: V4L2, GStreamer and GenICam."""
