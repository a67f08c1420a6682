"""The network, the segment decoder, and model folders."""
