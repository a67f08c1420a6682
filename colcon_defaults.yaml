# colcon does not look inside a package, so it would miss fourd_msgs.
build:
  base-paths: [., fourd_msgs]
test:
  base-paths: [., fourd_msgs]
