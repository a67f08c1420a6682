"""To and from the tools that people label with."""
