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
