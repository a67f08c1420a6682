"""The `fourd_recorder` node. Only `node.py` needs ROS."""
