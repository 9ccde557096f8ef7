"""Benchmarks beside XGBoost and LightGBM. Run each as a module, such as `python -m bench.compare --help`."""
