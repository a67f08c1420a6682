# The best guess at the action in one cloud, with no delay.

std_msgs/Header header  # the cloud's
uint32 stream_id        # rises whenever the scene memory is cleared
string label
uint16 class_id         # index into ClassList.action_classes
float32 confidence
float32[] scores        # a probability for each action class
