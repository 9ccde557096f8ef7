"""The boosting loop, and the scan that feeds it within the budget."""
