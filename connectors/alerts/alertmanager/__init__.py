"""Prometheus's Alertmanager, through its API v2."""
