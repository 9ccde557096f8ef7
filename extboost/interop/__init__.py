"""Meeting other tools: XGBoost's model format, a readable dump, and scikit-learn's estimators."""
