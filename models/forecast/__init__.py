"""Forecasts of every sensor, by an autoregressive GCDE-GRU."""
