"""Everything that follows from the points alone, with no learned weights."""
