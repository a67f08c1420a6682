"""From a frame's neighbourhoods to its tokens."""
