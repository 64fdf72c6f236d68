"""The figures that Alamleh et al. report on RETOUCH."""

# Volume Dice: IRF, SRF, PED, their mean.
TABLE_1 = {
    "ce": (0.537, 0.600, 0.603, 0.580),
    "weighted_ce": (0.494, 0.556, 0.523, 0.524),
    "dice": (0.556, 0.725, 0.652, 0.644),
    "foreground_dice": (0.640, 0.658, 0.635, 0.644),
    "dice_ce": (0.653, 0.680, 0.604, 0.646),
    "foreground_dice_ce": (0.648, 0.695, 0.639, 0.660),
}
# The same, and then the mean B-scan Dice.
TABLE_2 = {
    "baseline": (0.659, 0.680, 0.646, 0.662, 0.722),
    "mc_dropout": (0.659, 0.680, 0.646, 0.662, 0.841),
    "tta": (0.446, 0.563, 0.519, 0.509, 0.770),
    "ensemble": (0.670, 0.694, 0.636, 0.666, 0.748),
    "dropout_ensemble": (0.671, 0.692, 0.632, 0.665, 0.751),
    "loss_attenuation": (0.635, 0.663, 0.651, 0.650, 0.722),
    "error_prediction": (0.656, 0.685, 0.677, 0.672, 0.912),
}
DICE_COLUMNS = ("IRF", "SRF", "PED", "Mean by volume", "Mean by B-scan")

TABLE_3 = {
    "mc_dropout": (0.888, 0.755, 0.713, 0.843),
    "tta": (0.944, 0.709, 0.840, 0.918),
    "ensemble": (0.693, 0.694, 0.498, 0.697),
    "dropout_ensemble": (0.515, 0.642, 0.725, 0.760),
}
TABLE_3_MEASURES = ("variance", "mean_entropy", "entropy", "residual_probability")
