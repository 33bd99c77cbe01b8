"""What the daemon stores: baselines, alarms with their evidence, trends, and the outbox."""
