"""One sampler for each kind of sensor."""
