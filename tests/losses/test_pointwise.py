import numpy as np

from extboost.losses import pointwise


def test_exp_is_accurate():
    x = np.linspace(-700, 700, 200_001)
    np.testing.assert_allclose(pointwise.exp(x), np.exp(x), rtol=1e-12)


def test_exp_stays_finite_and_positive():
    assert pointwise.exp(np.array([-np.inf, 1e9])).tolist() == pointwise.exp(np.array([-700.0, 700.0])).tolist()


def test_a_row_gets_the_same_bits_alone_as_among_others():
    margins = np.random.default_rng(0).normal(0, 5, (20, 101))
    for function in (pointwise.exp, pointwise.softmax):
        alone = np.hstack([function(margins[:, [row]]) for row in range(101)])
        np.testing.assert_array_equal(alone, function(margins))
    assert [pointwise.exp(x[None])[0] for x in margins[0]] == pointwise.exp(margins[0]).tolist()


def test_logistic_loss_keeps_its_precision_in_the_tails():
    margin, loss = np.linspace(-50, 50, 1001), np.empty(1001)
    pointwise.logistic_losses(np.ones(1001), margin, loss)
    np.testing.assert_allclose(loss, np.logaddexp(0, -margin), rtol=1e-9)


def logistic_derivatives(label, margin):
    both = np.empty((2, len(margin)))
    pointwise.logistic_gradients(np.full(len(margin), label), margin, 1.0, *both)
    return both


def test_logistic_gradients_keep_their_precision_in_both_tails():
    margin = np.linspace(-600, 600, 100_001)
    p, q = 1 / (1 + np.exp(-margin)), 1 / (1 + np.exp(margin))
    np.testing.assert_allclose(logistic_derivatives(0.0, margin), [p, np.maximum(p * q, 1e-16)], rtol=1e-8)
    np.testing.assert_allclose(logistic_derivatives(1.0, margin)[0], -q, rtol=1e-8)


def test_logistic_gradients_are_the_same_alone_as_among_others():
    margin = np.append(np.random.default_rng(0).normal(0, 5, 99), [-np.inf, np.inf])
    alone = np.hstack([logistic_derivatives(0.3, margin[[row]]) for row in range(101)])
    np.testing.assert_array_equal(alone, logistic_derivatives(0.3, margin))
    np.testing.assert_allclose(alone[0], 1 / (1 + np.exp(-margin)) - 0.3, atol=1e-8)
