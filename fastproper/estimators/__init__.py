"""scikit-learn estimators over the stages."""
