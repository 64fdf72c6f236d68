"""From an estimate to the files that users read."""
