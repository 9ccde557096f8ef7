"""What other boosting libraries call our options. They are not accepted, but lead to a suggestion."""

_THEIRS = {
    "eta": "learning_rate shrinkage_rate",
    "rounds": "n_estimators num_boost_round num_round num_rounds nrounds num_iterations iterations num_trees",
    "reg_lambda": "lambda lambda_l2 l2_leaf_reg",
    "reg_alpha": "alpha lambda_l1",
    "gamma": "min_split_loss min_split_gain min_gain_to_split",
    "max_depth": "depth",
    "max_leaves": "num_leaves max_leaf_nodes",
    "min_child_weight": "min_sum_hessian_in_leaf",
    "subsample": "bagging_fraction",
    "colsample_bytree": "feature_fraction",
    "seed": "random_state random_seed",
    "threads": "nthread n_jobs num_threads",
    "metric": "eval_metric",
    "valid": "evals eval_set valid_sets",
    "init_model": "xgb_model",
    "label": "y target",
    "weight": "sample_weight",
    "group": "qid",
    "offset": "base_margin init_score",
    "na_values": "missing",
    "categorical": "categorical_feature cat_features",
}
OUR_NAMES = {theirs: ours for ours, names in _THEIRS.items() for theirs in names.split()}
