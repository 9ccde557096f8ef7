"""The trained model: its file, prediction and evaluation."""
