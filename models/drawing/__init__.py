"""Where the dashboard draws each bus and sensor: from coordinates, or laid out."""
