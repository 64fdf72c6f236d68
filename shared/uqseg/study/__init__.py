"""Comparing methods: training what is missing, evaluating, and one report."""
