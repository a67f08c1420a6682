"""Live point classes, motion and actions from point cloud streams."""
