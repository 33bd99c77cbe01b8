"""The operator's side of updates: keys, signed releases, roll-outs. Never imports torch."""
