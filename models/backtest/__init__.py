"""How far off forecasts were on a recording, beside the naive forecasts."""
