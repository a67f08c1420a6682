# A finished action. It is sent once, at most a second after its end, and never revised.
# The node keeps the last 100 for subscribers with transient-local durability.

std_msgs/Header header         # that of the newest cloud when it was sent
uint32 stream_id               # the stream that it belongs to, as in ActionState
uint64 id                      # counts up from 0 for as long as the node runs
string label
uint16 class_id                # index into ClassList.action_classes
builtin_interfaces/Time start
builtin_interfaces/Time end    # exclusive
float32 confidence
bool interrupted               # cut short by a reset or by shutdown
