"""MONAI Label. Only `app`, `tasks` and `server` need it installed."""
