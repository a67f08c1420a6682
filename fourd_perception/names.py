"""Class names with a fixed meaning."""

IDLE = "idle"
UNLABELLED = "unlabelled"
