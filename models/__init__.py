"""The mathematics: arrays in, arrays out. No files, sockets, clocks or Beam."""
