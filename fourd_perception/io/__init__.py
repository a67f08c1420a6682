"""ROS messages to arrays and back, TF and synchronising, with no ROS."""
