"""Label files, and the formats of the tools that people label with."""
