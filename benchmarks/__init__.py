"""`make bench`: uqseg against stock MONAI, on simulated scans."""
