"""The forecasters that Nodewake is compared with, the readings that they are tried on, and how all are scored.

Readings are wide tables: a row for each tick, indexed by its local time, and a column for each sensor.
"""
