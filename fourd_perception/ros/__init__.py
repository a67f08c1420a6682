"""Thin adapters between ROS 2 and the core. Nothing else imports ROS."""
