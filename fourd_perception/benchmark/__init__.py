"""`fourd bench`: every interface timed, beside its baselines."""
