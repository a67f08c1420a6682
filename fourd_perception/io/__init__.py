"""Point clouds, bags and label files, with no ROS."""
