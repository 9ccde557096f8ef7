"""Cross-validation: several models that grow in the same passes over one store."""
