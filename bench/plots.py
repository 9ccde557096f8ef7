"""Draw the figures of the documentation.

    python -m bench.plots monotone proposals

monotone   predictions for a noisy y = 6.66 x, with and without a constraint.
proposals  the XGBoost paper's comparison of exact, global and local split proposals, on the dense workload.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

import extboost
from bench import measure, workloads
from bench.measure import Figures


def monotone(axes: Axes, args: argparse.Namespace) -> Figures:
    random = np.random.default_rng(0)
    x, grid = random.random((400, 1)), np.linspace(0, 1, 1000)[:, None]
    y = 6.66 * x[:, 0] + random.normal(size=len(x))
    axes.scatter(x, y, s=6, color="0.75", label="y = 6.66 x + noise")
    falls = {}
    for name, constraints, width in (("unconstrained", (), 1), ("monotone", (1,), 2.5)):
        predictions = extboost.train((x, y), rounds=30, monotone_constraints=constraints).predict(grid)
        axes.plot(grid, predictions, label=name, linewidth=width)
        falls[f"{name}_falls"] = int((np.diff(predictions) < 0).sum())
    axes.set(xlabel="x", ylabel="prediction")
    return falls


def proposals(axes: Axes, args: argparse.Namespace) -> Figures:
    training, test = (
        workloads.dense(np.random.default_rng(seed), rows) for seed, rows in ((0, args.rows), (1, 250_000))
    )
    methods: dict[str, Figures] = {"exact": {"tree_method": "exact"}}
    for proposal in ("global", "local"):
        for eps in (0.3, 0.05):
            options = {"tree_method": "approx", "proposal": proposal, "sketch_eps": eps, "max_bin": 1024}
            methods[f"{proposal}, eps {eps}"] = options
    final = {}
    for name, options in methods.items():
        model = extboost.train(training, label="label", valid=test, metric="auc", eta=0.1, max_depth=8, **options)
        scores = model.history["valid"]["auc"]
        axes.plot(range(1, len(scores) + 1), scores, "--" if "local" in name else "-", label=name)
        final[name] = scores[-1]
    axes.set(xlabel="round", ylabel="hold-out AUC", ylim=(min(final.values()) - 0.025, max(final.values()) + 0.002))
    return final


PLOTS = {"monotone": monotone, "proposals": proposals}


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("plots", nargs="+", choices=PLOTS)
    parser.add_argument("--rows", type=int, default=300_000, help="for proposals")
    parser.add_argument("--folder", type=Path, default=Path("docs"))
    args, report = parser.parse_args(), {}
    for name in args.plots:
        figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
        report[name] = PLOTS[name](axes, args)
        axes.legend()
        figure.savefig(args.folder / f"{name}.png", dpi=100)
    measure.show(report, args)


if __name__ == "__main__":
    main()
