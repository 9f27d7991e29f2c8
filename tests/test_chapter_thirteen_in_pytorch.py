"""Chapter 13 prints some lines of PyTorch that it cannot run. Here they meet real models."""

import copy
import re
from functools import partial
from itertools import chain, islice, repeat

import nbformat
import numpy as np
import pytest
from run_notebooks import BOOK
from sklearn.datasets import load_digits

import droplab as dl

torch = pytest.importorskip("torch")
nn, optim, data = torch.nn, torch.optim, torch.utils.data
as_vector = nn.utils.parameters_to_vector
DECAY, BATCH = 0.01, 32  # more weight decay than the chapter's, to be stationary sooner
WARM_UP, STEPS = 700, 1500
OPTIMISERS = {
    "SGD": partial(optim.SGD, lr=0.1, momentum=0.6),
    "Adam": partial(optim.Adam, lr=0.005, betas=(0.9, 0.99)),
}
VARIANTS = {
    "plain": optim.SGD,
    "momentum": partial(optim.SGD, momentum=0.7),
    "momentum, all tensors at once": partial(optim.SGD, momentum=0.7, foreach=True),
    "dampening": partial(optim.SGD, momentum=0.7, dampening=0.4),
    "dampening, which needs momentum": partial(optim.SGD, dampening=0.4),
    "Adam": partial(optim.Adam, betas=(0.7, 0.999), eps=0.1),
    "fused Adam": partial(optim.Adam, betas=(0.7, 0.999), fused=True),
    "AMSGrad": partial(optim.Adam, betas=(0.7, 0.9), amsgrad=True),
    "AdamW": partial(optim.AdamW, betas=(0.7, 0.999), weight_decay=0),
}


@pytest.fixture(scope="module")
def floor():
    cells = nbformat.read(BOOK / "13-beyond-the-linear-model.ipynb", 4).cells
    (lines,) = re.findall(r"```python\n(.*?)```", "\n".join(c.source for c in cells), re.DOTALL)
    names = {}  # the lines must bring their own imports
    exec(lines, names)
    return names["predict_floor"]


@pytest.fixture(scope="module")
def digits():
    pixels, labels = load_digits(return_X_y=True)
    return torch.tensor(pixels / 16, dtype=torch.float32), torch.tensor(labels)


def network(rate):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Dropout(rate), nn.Linear(16, 10))


def fine_tuned(rate):
    """With a frozen layer, BatchNorm, and a parameter that the loss never meets."""
    model = network(rate)
    model.insert(0, nn.Linear(64, 64).requires_grad_(False))
    model.insert(2, nn.BatchNorm1d(16))
    model.unused = nn.Parameter(torch.zeros(3))
    return model


def two_groups(model, lr):
    *body, weight, bias = model.parameters()
    return [{"params": body, "lr": lr}, {"params": [weight, bias], "lr": 3 * lr}]


def batches(digits, shuffle=False):
    x, y = digits
    if shuffle:
        loader = data.DataLoader(range(len(y)), BATCH, shuffle=True)
    else:
        loader = torch.randint(len(y), (WARM_UP + STEPS, BATCH))
    return ((x[rows], y[rows]) for rows in chain.from_iterable(repeat(loader)))


def train(model, loss_fn, optimizer, stream):
    for x, y in stream:
        optimizer.zero_grad()
        loss_fn(model(x), y).backward()
        optimizer.step()


def measured_floor(model, path, digits):
    """The mean loss along a path, less the loss of its mean, under one draw of the masks."""

    @torch.no_grad()
    def loss(theta):
        nn.utils.vector_to_parameters(theta, model.parameters())
        torch.manual_seed(1)
        fit = nn.functional.cross_entropy(model(digits[0]), digits[1])
        return fit + DECAY / 2 * theta @ theta

    return (sum(map(loss, path)) / len(path) - loss(sum(path) / len(path))).item()


def predicted_and_measured(floor, digits, model, optimizer, shuffle=False):
    loss_fn, stream, path = nn.CrossEntropyLoss(), batches(digits, shuffle), []
    train(model, loss_fn, optimizer, islice(stream, WARM_UP))

    def watched():
        for step, batch in enumerate(islice(stream, STEPS)):
            if step % 15 == 0:
                path.append(as_vector(model.parameters()).detach())
            yield batch

    model.eval()  # as it is left after a reader's validation
    masks, whole = floor(model, loss_fn, optimizer, watched())
    return masks, whole, measured_floor(model, path, digits)


def exact_loss_floor(problem, rate, lr, sgd):
    """Half the trace of the loss's Hessian times the covariance of the weights."""
    p, alpha = dl.from_framework(rate, lr, problem.n)
    limit = dl.limit(problem, p, alpha, scheme="per_row", optimizer=sgd)
    penalty = rate / p * np.diag(problem.gram.diagonal())
    hessian = 2 * (problem.gram + penalty) / problem.n + sgd.weight_decay * np.eye(problem.d)
    return np.trace(hessian @ limit.excess_cov.values) * p**2 / 2


def linear_parts(floor, problem, rate, lr, sgd, steps):
    """What the chapter's lines say of a stationary run of the linear model."""
    torch.manual_seed(0)
    x, y = torch.tensor(problem.X), torch.tensor(problem.y)[:, None]
    model = nn.Sequential(nn.Dropout(rate), nn.Linear(problem.d, 1, bias=False)).double()
    optimizer = optim.SGD(model.parameters(), lr, sgd.momentum, weight_decay=sgd.weight_decay)

    def fresh_batches(count):
        for _ in range(count):
            rows = torch.randperm(problem.n)[: sgd.batch]
            yield x[rows], y[rows]

    train(model, nn.MSELoss(), optimizer, fresh_batches(WARM_UP))
    return floor(model, nn.MSELoss(), optimizer, fresh_batches(steps))


@pytest.mark.parametrize(
    ("rate", "lr", "sgd"),
    [
        pytest.param(0.2, 0.02, dl.SGD(batch=32), id="a small step"),
        pytest.param(0.05, 0.4, dl.SGD(momentum=0.9), id="momentum and a large step"),
        pytest.param(0, 0.02, dl.SGD(batch=300, weight_decay=4.67), id="strong weight decay"),
        pytest.param(0.2, 0.02, dl.SGD(32, momentum=0.9, weight_decay=4.67), id="both, on batches"),
    ],
)
def test_in_a_bowl_the_whole_is_the_exact_loss_floor(floor, rate, lr, sgd):
    diabetes = dl.examples.diabetes()
    # Momentum makes the moves alike for longer. These counts leave sampling errors of about 2%.
    steps = 9000 if sgd.momentum else 1500
    _, whole = linear_parts(floor, diabetes, rate, lr, sgd, steps)
    assert whole == pytest.approx(exact_loss_floor(diabetes, rate, lr, sgd), rel=0.1)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_a_full_batch_without_dropout_has_no_floor(floor, momentum):
    """At rest the data's gradient is not zero: it balances the weight decay."""
    diabetes, sgd = dl.examples.diabetes(), dl.SGD(momentum=momentum, weight_decay=0.5)
    assert exact_loss_floor(diabetes, 0, 0.1, sgd) == 0
    assert linear_parts(floor, diabetes, 0, 0.1, sgd, steps=20) == pytest.approx((0, 0), abs=1e-20)


def test_at_a_small_step_the_masks_part_is_the_exact_one(floor):
    diabetes, sgd = dl.examples.diabetes(), dl.SGD(batch=32)
    p, alpha = dl.from_framework(0.2, 0.02, diabetes.n)
    limit = dl.limit(diabetes, p, alpha, scheme="per_row", optimizer=sgd)
    hessian = 2 * (diabetes.gram + 0.25 * np.diag(diabetes.gram.diagonal())) / diabetes.n
    masks, _ = linear_parts(floor, diabetes, 0.2, 0.02, sgd, steps=1500)
    assert masks == pytest.approx(np.trace(hessian @ limit.mask_cov.values) * p**2 / 2, rel=0.1)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_on_fresh_batches_the_floor_is_the_whole(floor, digits, optimiser):
    model = network(0.3)
    optimizer = OPTIMISERS[optimiser](model.parameters(), weight_decay=DECAY)
    masks, whole, measured = predicted_and_measured(floor, digits, model, optimizer)
    assert 0 < masks < whole
    assert measured == pytest.approx(whole, rel=0.3)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_on_shuffled_epochs_the_floor_is_roughly_in_the_range(floor, digits, optimiser):
    model = network(0.3)
    optimizer = OPTIMISERS[optimiser](model.parameters(), weight_decay=DECAY)
    masks, whole, measured = predicted_and_measured(floor, digits, model, optimizer, shuffle=True)
    assert 0.8 * masks < measured < 1.2 * whole


@pytest.mark.parametrize("variant", ["momentum", "dampening"])
def test_a_fine_tuned_model_is_within_a_factor_of_two(floor, digits, variant):
    model = fine_tuned(0.3)
    optimizer = VARIANTS[variant](two_groups(model, lr=0.05), weight_decay=DECAY)
    masks, whole, measured = predicted_and_measured(floor, digits, model, optimizer)
    assert 0 < masks < whole
    assert whole / 2 < measured < 2 * whole


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_weight_is_given_the_step_that_it_takes_down_a_steady_slope(floor, variant):
    """There a weight moves by η g, so PyTorch itself says what the sum of Δ²/η is."""
    model = nn.ModuleList([nn.Linear(2, 1, dtype=torch.float64) for _ in range(2)])
    model.forward = lambda x: model[0](x) + 2 * model[1](x)
    optimizer = VARIANTS[variant](two_groups(model, lr=0.01))
    x, slope = torch.tensor([0.3, -4.0]).double(), torch.tensor([0.3, -4, 1, 0.6, -8, 2])
    train(model, torch.mul, optimizer, [(x, 9)] + [(x, 1)] * 60)  # AMSGrad remembers the 9
    before = as_vector(model.parameters())
    _, whole = floor(model, torch.mul, optimizer, [(x, 1)] * 2)
    move = (before - as_vector(model.parameters())) / 2
    m = 0 if variant in ("plain", "dampening, which needs momentum") else 0.7
    assert whole == pytest.approx((1 + m) / (1 - m) * (move * slope).sum().item() / 4, rel=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_trains_just_as_the_plain_loop_does(floor, digits, variant):
    """BatchNorm's statistics included, also those of a layer that was set not to learn them."""
    model = fine_tuned(0).insert(1, nn.BatchNorm1d(64).eval())
    twin, stream = copy.deepcopy(model), list(islice(batches(digits), 3))
    for loop, each in [(floor, model), (train, twin)]:
        loop(each, nn.CrossEntropyLoss(), VARIANTS[variant](two_groups(each, lr=0.01)), stream)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["RMSprop", "Adagrad", "Adamax", "NAdam", "RAdam"])
def test_another_optimiser_is_refused_before_any_step(floor, digits, name):
    model = network(0.3)
    optimizer = getattr(optim, name)(model.parameters())
    with pytest.raises(TypeError, match="only for SGD, Adam and AdamW"):
        floor(model, nn.CrossEntropyLoss(), optimizer, islice(batches(digits), 2))
    assert all(w.grad is None for w in model.parameters())


def test_nesterovs_momentum_in_any_group_is_refused_before_any_step(floor, digits):
    model = network(0.3)
    body, head = two_groups(model, lr=0.01)
    optimizer = optim.SGD([body, head | {"nesterov": True}], momentum=0.9)
    with pytest.raises(ValueError, match="nesterov=True"):
        floor(model, nn.CrossEntropyLoss(), optimizer, islice(batches(digits), 2))
    assert all(w.grad is None for w in model.parameters())


def test_a_group_with_the_learning_rate_zero_counts_as_frozen(floor, digits):
    def parts(with_body):
        model = network(0.3)
        body, head = two_groups(model, lr=0.01)
        optimizer = optim.SGD([body | {"lr": 0}, head] if with_body else [head])
        return floor(model, nn.CrossEntropyLoss(), optimizer, islice(batches(digits), 3))

    assert parts(with_body=True) == pytest.approx(parts(with_body=False))


def test_sparse_gradients_count_as_dense_ones_do(floor):
    def parts(sparse):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(9, 4, sparse=sparse), nn.Dropout(0.3))
        stream = [(torch.tensor([1, 1, 5]), torch.ones(3, 4))] * 3
        return floor(model, nn.MSELoss(), optim.SGD(model.parameters(), lr=0.1), stream)

    assert parts(sparse=True) == pytest.approx(parts(sparse=False), rel=1e-5)


def test_the_masks_part_is_none_without_dropout_and_all_without_batches(floor, digits):
    def parts(model, stream):
        optimizer = optim.SGD(model.parameters(), lr=0.5, weight_decay=1e-4)
        return floor(model, nn.CrossEntropyLoss(), optimizer, stream)

    masks, whole = parts(network(0), islice(batches(digits), 5))
    assert masks == 0 < whole
    model, same_rows = network(0.3), [(digits[0][:20], digits[1][:20])] * 300
    parts(model, same_rows)
    masks, whole = parts(model, same_rows)
    assert masks == pytest.approx(whole, rel=0.2)
