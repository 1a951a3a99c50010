"""The rules of time: from unordered readings to snapshots on a regular tick."""
