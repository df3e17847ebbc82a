"""Do samples look like held-out data?"""

from cyclekeras.cygen.scores.two_sample import mode_shares, nearest_neighbour_accuracy

__all__ = ["mode_shares", "nearest_neighbour_accuracy"]
