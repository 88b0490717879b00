"""The steps of the algorithms: NumPy arrays in, small frozen results out."""
