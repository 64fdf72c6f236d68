"""From files on disk to arrays on the network's grid."""
