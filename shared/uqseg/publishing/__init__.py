"""A trained model as an archive for the model zoo."""
