"""Running a trained model over many stories."""
