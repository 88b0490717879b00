"""Reading data, and saving models and predictions."""
