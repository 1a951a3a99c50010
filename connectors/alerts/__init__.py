"""The alert desk: a history of alerts with what operators did, and their delivery from a durable outbox."""
