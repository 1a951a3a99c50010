"""What a forecaster needs from outside: its folder, its edges and a device."""
