"""The paper: Hermite regression, influence and the cover, and Algorithms 1, 2 and 3 built from them."""
