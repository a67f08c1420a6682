"""Training. Nothing that runs a model imports from here."""
