"""A zoo of awkward models, and the brute-force Jacobian that every fast path is compared with."""

from dataclasses import dataclass
from typing import Any

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from slopecheck.numerics.spectral.networks import Llama, ViT, token_loss


class Net(nn.Module):
    """A model from a function of itself and its input. A tuple stands for a bare parameter of that shape."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, nn.Parameter(torch.randn(part)) if isinstance(part, tuple) else part)

    def forward(self, x):
        return self.function(self, x)


class Reverse(torch.autograd.Function):
    """Adds to each sample the one at the other end of the batch, out of the graph's sight."""

    @staticmethod
    def forward(ctx, x):
        return x + x.flip(0)

    @staticmethod
    def backward(ctx, gradient):
        return gradient + gradient.flip(0)


def squared_error(output, target):
    return (output - 0.3).square().mean()


@dataclass
class Case:
    model: nn.Module
    inputs: Any
    loss_fn: Any = squared_error
    targets: Any = None
    general: bool = False  # whether some parameter is expected to have no per-sample rule
    select: Any = None  # the outputs that count, given all of them

    @property
    def arguments(self):
        return self.model, self.loss_fn, self.inputs, self.targets


@dataclass
class Truth:
    jacobian: torch.Tensor
    residual: torch.Tensor

    def __post_init__(self):
        self.kernel = self.jacobian @ self.jacobian.T
        self.chi_net, self.chi_loss = float(self.kernel.trace()), float(self.residual.square().sum())
        self.delta_loss = float(self.residual @ self.kernel @ self.residual)
        self.chi_pos = self.delta_loss / self.chi_loss / self.chi_net


def brute_force(model, loss_fn, inputs, targets=None, select=None):
    """One backward pass for each output. The random state is put back, so a later pass has the same dropout."""
    select = select or (lambda output: output)
    with torch.random.fork_rng():
        output = model(inputs)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rows = [
        torch.autograd.grad(value, parameters, retain_graph=True, materialize_grads=True)
        for value in select(output).flatten()
    ]
    jacobian = torch.stack([torch.cat([part.to_dense().flatten() for part in row]) for row in rows])
    leaf = output.detach().requires_grad_()
    return Truth(jacobian.double(), select(torch.autograd.grad(loss_fn(leaf, targets), leaf)[0]).flatten().double())


def mlp(*middle):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Linear(4, 2))


def around(function, shape=(4, 3), general=False, **parts):
    """`function` between two linear layers."""
    model = Net(
        lambda m, x: m.last(function(m, m.first(x).tanh())), first=nn.Linear(3, 4), last=nn.Linear(4, 2), **parts
    )
    return Case(model, torch.randn(shape), general=general)


def language(function, general=False, **embedding):
    model = Net(function, table=nn.Embedding(5, 4, **embedding), mix=nn.Linear(4, 4), position=nn.Embedding(3, 4))
    return Case(model, torch.randint(5, (3, 3)), token_loss, torch.randint(5, (3, 3)), general)


def features(m, tokens):
    return m.mix(m.table(tokens).cumsum(1)).tanh()


def images(*layers, general=False, shape=(3, 2, 4, 4)):
    body = nn.Sequential(*layers, nn.Flatten())
    return Case(
        nn.Sequential(body, nn.Linear(body(torch.randn(shape)).shape[1], 2)), torch.randn(shape), general=general
    )


def frozen():
    model = mlp(nn.Tanh(), nn.Linear(4, 4))
    model[0].requires_grad_(False)
    model[2].weight.requires_grad_(False)
    return Case(model, torch.randn(4, 3))


def padded():
    targets = torch.tensor([[1, 2, 3], [4, -100, -100], [-100, -100, -100]])
    model = Llama(5, 4, 1, 2, tied=True)
    return Case(model, torch.randint(5, (3, 3)), token_loss, targets, select=lambda output: output[targets >= 0])


def encoder(**settings):
    return around(lambda m, h: m.layer(h), (3, 3, 3), layer=nn.TransformerEncoderLayer(4, 2, 6, **settings))


def hugging_face(name, **settings):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 5, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(name, bos_token_id=0, eos_token_id=0, **sizes, **settings)
    model = Net(lambda m, x: m.inner(x).logits, inner=transformers.AutoModelForCausalLM.from_config(config))
    return Case(model, torch.randint(5, (2, 3)), token_loss, torch.randint(5, (2, 3)))


SEQUENCES = (3, 2, 3)
ZOO = {
    "mlp": lambda: Case(mlp(nn.ReLU()), torch.randn(4, 3), F.cross_entropy, torch.randint(2, (4,))),
    "one sample": lambda: Case(mlp(nn.Tanh()), torch.randn(3), general=True),
    "frozen": frozen,
    "unused": lambda: around(lambda m, h: h, spare=nn.Linear(2, 2)),
    "sliced whole": lambda: around(lambda m, h: torch.ops.aten.slice(h, 0, 0, len(h))),
    "two weights and two biases": lambda: around(
        lambda m, h: torch.addmm(m.b, h, m.w) + m.c + h.sin() @ m.v, w=(4, 4), v=(4, 4), b=(4,), c=(1, 4)
    ),
    "rows in another order": lambda: around(
        lambda m, h: m.layer(h.transpose(0, 1).reshape(6, 4)).view(2, 3, 4).transpose(0, 1),
        SEQUENCES,
        layer=nn.Linear(4, 4),
    ),
    "in place": lambda: Case(mlp(nn.ReLU(inplace=True)), torch.randn(4, 3)),
    "in place on a view": lambda: Case(mlp(nn.ReLU(inplace=True)), torch.randn(SEQUENCES), general=True),
    "dropout": lambda: Case(mlp(nn.Dropout(0.3)), torch.randn(4, 3)),
    "layer norm": lambda: around(lambda m, h: m.norm(h), SEQUENCES, norm=nn.LayerNorm((2, 4))),
    "rms norm": lambda: around(lambda m, h: m.norm(h), SEQUENCES, norm=nn.RMSNorm(4)),
    "batch norm": lambda: Case(mlp(nn.BatchNorm1d(4)), torch.randn(4, 3), general=True),
    "batch norm, eval": lambda: Case(mlp(nn.BatchNorm1d(4)).eval(), torch.randn(4, 3)),
    "called twice": lambda: around(lambda m, h: m.twice(m.twice(h).tanh()), SEQUENCES, twice=nn.Linear(4, 4)),
    "called on two halves": lambda: around(
        lambda m, h: torch.cat([m.twice(h[:2]), m.twice(h[2:])]), general=True, twice=nn.Linear(4, 4)
    ),
    "used and transposed": lambda: around(lambda m, h: (h @ m.w).tanh() @ m.w.T, SEQUENCES, w=(4, 6)),
    "used in two shapes": lambda: around(lambda m, h: (h @ m.w).tanh() @ m.w.view(6, 4), w=(4, 6)),
    "on the left": lambda: around(lambda m, h: (m.w @ h.T).T + h @ m.w, w=(4, 4)),
    "scaled addmm": lambda: around(lambda m, h: torch.addmm(m.b, h, m.w, alpha=2), general=True, w=(4, 4), b=(4,)),
    "bare": lambda: around(
        lambda m, h: (h * m.gain + m.shift) * m.s + m.gain, SEQUENCES, gain=(4,), shift=(2, 1), s=()
    ),
    "bare, no rule": lambda: around(lambda m, h: h / m.s.exp() - m.shift + m.shift * h, general=True, s=(), shift=(4,)),
    "class token": lambda: around(
        lambda m, h: torch.cat([m.token.expand(3, -1, -1), h], 1).cumsum(1).sin(), SEQUENCES, token=(1, 1, 4)
    ),
    "einsum": lambda: around(lambda m, h: torch.einsum("bi,ij->bj", h, m.w), general=True, w=(4, 4)),
    "weight norm": lambda: around(
        lambda m, h: m.layer(h), general=True, layer=nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
    ),
    "minus the batch mean": lambda: around(lambda m, h: h - h.mean(0), general=True),
    "rolled": lambda: around(lambda m, h: h + h.roll(1, 0), general=True),
    "shuffled": lambda: around(lambda m, h: h + h[torch.tensor([1, 1, 0, 2])], general=True),
    "last token": lambda: around(lambda m, h: (h[:, None] + h[..., None])[torch.arange(4), torch.tensor([1, 0, 0, 3])]),
    "another's token": lambda: around(
        lambda m, h: (h[:, None] + h[..., None])[torch.tensor([1, 0, 0, 3]), torch.arange(4)], general=True
    ),
    "indexed features": lambda: around(lambda m, h: h[:, torch.tensor([1, 1, 0, 2])]),
    "gathered features": lambda: around(lambda m, h: h.gather(1, torch.arange(16).view(4, 4) % 3)),
    "gathered samples": lambda: around(lambda m, h: h.gather(0, torch.arange(16).view(4, 4) % 3), general=True),
    "selected samples": lambda: around(lambda m, h: h.index_select(0, torch.tensor([1, 1, 0, 2])), general=True),
    "attends across samples": lambda: around(lambda m, h: (h @ h.T).softmax(1) @ h, general=True),
    "square transpose": lambda: around(lambda m, h: h + h.T, general=True),
    "custom function": lambda: around(lambda m, h: Reverse.apply(h), general=True),
    "checkpointed": lambda: around(
        lambda m, h: checkpoint(m.part, h, use_reentrant=False), part=nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
    ),
    "tied by F.linear": lambda: language(lambda m, x: F.linear(features(m, x), m.table.weight)),
    "tied by matmul": lambda: language(lambda m, x: features(m, x) @ m.table.weight.T, padding_idx=1),
    "looked up twice": lambda: language(lambda m, x: (features(m, x) * m.table(x.flip(1))) @ m.table.weight.t()),
    "positions": lambda: language(lambda m, x: (features(m, x) + m.position(torch.arange(3))) @ m.table.weight.T),
    "scaled by frequency": lambda: language(lambda m, x: F.pad(features(m, x), (0, 1)), True, scale_grad_by_freq=True),
    "sparse gradients": lambda: language(lambda m, x: F.pad(features(m, x), (0, 1)), sparse=True),
    "encoder": lambda: encoder(batch_first=True),
    "encoder, sequence first": lambda: encoder(dropout=0.0, norm_first=True),
    "cross attention": lambda: around(
        lambda m, h: m.attend(h, h.sin(), h.cos())[0], SEQUENCES, attend=nn.MultiheadAttention(4, 2)
    ),
    "gru": lambda: around(lambda m, h: m.rnn(h)[0], SEQUENCES, rnn=nn.GRU(4, 4)),
    "lstm": lambda: around(lambda m, h: m.rnn(h)[0], SEQUENCES, rnn=nn.LSTM(4, 4, batch_first=True)),
    "cnn": lambda: images(nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(True), nn.MaxPool2d(2)),
    "group norm, channels last": lambda: images(
        nn.Conv2d(2, 4, 2).to(memory_format=torch.channels_last), nn.GroupNorm(2, 4, eps=0.3), nn.Tanh()
    ),
    "grouped cnn": lambda: images(
        nn.Conv2d(2, 4, 2, 2, 2, dilation=2, groups=2, padding_mode="reflect"), nn.ConvTranspose2d(4, 2, 2, 2, groups=2)
    ),
    "cnn, batch norm": lambda: images(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Tanh(), general=True),
    "frames": lambda: around(
        lambda m, h: m.conv(h.reshape(6, 1, 4)).view(3, 2, 4).sum(1), SEQUENCES, conv=nn.Conv1d(1, 1, 3, padding=1)
    ),
    "llama": lambda: Case(Llama(5, 4, 2, 2), torch.randint(5, (2, 3)), token_loss, torch.randint(5, (2, 3))),
    "padded, tied llama": padded,
    "vit": lambda: Case(ViT(2, 4, 1, 2, image_size=4, patch_size=2), torch.randn(3, 3, 4, 4)),
    "hugging face gpt2": lambda: hugging_face("gpt2", n_positions=4),
    "hugging face llama": lambda: hugging_face("llama", intermediate_size=6, num_key_value_heads=1),
}


@pytest.fixture(autouse=True)
def seeded_in_double_precision():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        torch.set_default_dtype(torch.float64)
        yield
        torch.set_default_dtype(torch.float32)


@pytest.fixture
def make_case():
    """A case by name, with weights moved off their initial ones and zeros, and its brute-force truth."""

    def make(name):
        case = ZOO[name]()
        with torch.no_grad():
            for parameter in case.model.parameters():
                parameter += 0.2 * torch.randn_like(parameter)
        return case, brute_force(*case.arguments, case.select)

    return make


@pytest.fixture(params=ZOO)
def zoo(request, make_case):
    return make_case(request.param)


@pytest.fixture(name="brute_force", scope="session")
def brute_force_fixture():
    return brute_force


@pytest.fixture(scope="session")
def net():
    return Net
