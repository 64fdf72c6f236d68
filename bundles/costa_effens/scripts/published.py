"""The figures that Rathore et al. report on COSTA, with their percentages as fractions."""

# Sub-models, layers, parameters, epochs, batch size, and hours of training on two A100 GPUs.
TABLE_1 = {
    "unet": (3, 7, "5.8 M", 300, 16, 12.33),
    "deepvesselnet": (3, 15, "139.8 k", 300, 2, 15.25),
    "half_unet": (3, 23, "67.7 M", 400, 2, 25.2),
}
TABLE_1_COLUMNS = ("Sub-models", "Layers", "Parameters", "Epochs", "Batch", "Training (hours)")

TABLE_2 = {
    "unet baseline": (0.9361, 0.6969, 0.8603, 0.7969),
    "unet efficient_ensemble": (0.924, 0.7474, 0.87, 0.8237),
    "deepvesselnet baseline": (0.9477, 0.6377, 0.8021, 0.7585),
    "deepvesselnet efficient_ensemble": (0.9594, 0.5934, 0.7755, 0.729),
    "half_unet baseline": (0.9306, 0.8289, 0.8964, 0.8745),
    "half_unet efficient_ensemble": (0.9491, 0.7422, 0.8633, 0.8304),
}
SCORES = ("sensitivity", "precision", "cldice", "dice")

# The paper gives no precision here. Its rows for IXI-IOP and ICBM are not included, but for the two figures that its
# text quotes.
TABLE_3 = {
    "ADAM, unet baseline": (0.8247, None, 0.7745, 0.8164),
    "ADAM, unet efficient_ensemble": (0.8154, None, 0.8169, 0.831),
    "ADAM, deepvesselnet baseline": (0.8616, None, 0.7392, 0.7957),
    "ADAM, deepvesselnet efficient_ensemble": (0.9376, None, 0.7403, 0.7773),
    "ADAM, half_unet baseline": (0.7211, None, 0.773, 0.8055),
    "ADAM, half_unet efficient_ensemble": (0.9689, None, 0.027, 0.017),
    "ICBM, deepvesselnet baseline": (None, None, 0.4727, None),
    "ICBM, deepvesselnet efficient_ensemble": (None, None, 0.605, None),
    "LocH1, unet baseline": (0.8098, None, 0.5093, 0.7413),
    "LocH1, unet efficient_ensemble": (0.761, None, 0.7385, 0.7976),
    "LocH1, deepvesselnet baseline": (0.8273, None, 0.6623, 0.769),
    "LocH1, deepvesselnet efficient_ensemble": (0.8749, None, 0.5484, 0.6587),
    "LocH1, half_unet baseline": (0.7208, None, 0.8033, 0.8029),
    "LocH1, half_unet efficient_ensemble": (0.9574, None, 0.0231, 0.014),
}
