"""Whether each sensor can be believed: it may fall silent, stick or drift."""
