"""Reading, checking and writing bags, with no ROS."""
