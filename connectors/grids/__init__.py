"""Grid models and their sensors, from pandapower and OpenDSS."""
