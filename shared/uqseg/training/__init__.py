"""Patches, augmentation and handlers for MONAI's trainer."""
