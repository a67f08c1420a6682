# The names behind a model's class numbers.

string model
string[] point_classes             # the first is "unlabelled"
std_msgs/ColorRGBA[] point_colors  # one for each point class
string[] action_classes
