"""From a model's uncertainty to decisions: fitting them on held-out patients, and applying them to a new scan."""
