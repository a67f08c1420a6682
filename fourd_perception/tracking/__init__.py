"""What follows the network's answers through time."""
