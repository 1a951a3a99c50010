"""What a job writes: alerts, forecasts and rejects, and the sinks that take them."""
