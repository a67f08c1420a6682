"""The parts of `fourd bench` that run real nodes, and so need ROS."""
