"""What a measured training step costs, and how far off one probe is, beside Opacus and torch.func.

    python benchmarks/probe.py [--rounds 21] [--threads 1] [MODEL ...]
    python benchmarks/probe.py --coverage
    python benchmarks/probe.py --callbacks

Every contender takes a whole AdamW step, and in it gets ‖∇L‖² and χ_net from one vector of random signs. They take
turns within each round. A cost is the median ratio of its time to that of the same round's plain step: CPU time on one
thread, and time by the clock on more.
"""

import argparse
import copy
import statistics
import tempfile
import time
import warnings
from functools import partial
from itertools import pairwise

import torch
from torch import nn

from slopecheck.numerics import Tracker, lightning_callback, lnp, trainer_callback
from slopecheck.numerics.spectral.networks import Llama, ViT, token_loss

TURN_SECONDS = 0.08
ERROR_DRAWS = 16
COVERAGE_DRAWS = 300


def mlp():
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
    return model, torch.randn(128, 256), torch.randint(10, (128,))


def llama(tied):
    return Llama(2048, 128, 4, 4, tied=tied), torch.randint(2048, (16, 64)), torch.randint(2048, (16, 64))


def vit():
    return ViT(10, 64, 4, 4, image_size=32, patch_size=4), torch.randn(32, 3, 32, 32), torch.randint(10, (32,))


def cnn():
    layers = []
    for fan_in, fan_out in [(3, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(fan_in, fan_out, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, 10))
    return model, torch.randn(32, 3, 32, 32), torch.randint(10, (32,))


MODELS = {"mlp": mlp, "llama": partial(llama, False), "llama-tied": partial(llama, True), "vit": vit, "cnn": cnn}


def signs(like):
    return torch.randint(2, like.shape, dtype=like.dtype).mul_(2).sub_(1)


def gradient_norm(model):
    return sum(float(parameter.grad.square().sum()) for parameter in model.parameters())


# A contender makes a function that fills the gradients and returns χ_net.
def plain(model, x, y):
    return lambda: token_loss(model(x), y).backward()


def tracked(model, x, y):
    tracker = Tracker(model)

    def run():
        tracker.observe(token_loss(model(x), y)).backward()
        return tracker.rows[-1]["chi_net"]

    return run


def hutchinson(model, x, y):
    def run():
        output = model(x)
        gradients = torch.autograd.grad(output, list(model.parameters()), signs(output), retain_graph=True)
        token_loss(output, y).backward()
        gradient_norm(model)
        return sum(float(gradient.square().sum()) for gradient in gradients)

    return run


def opacus_ghost(model, x, y):
    from opacus.grad_sample import GradSampleModuleFastGradientClipping

    wrapped = GradSampleModuleFastGradientClipping(model, loss_reduction="sum", use_ghost_clipping=True, strict=False)

    def run():
        wrapped.enable_hooks()
        output = wrapped(x)
        output.backward(signs(output), retain_graph=True)
        chi_net = float(wrapped.get_norm_sample().detach().square().sum())
        wrapped.zero_grad(set_to_none=True)
        wrapped.disable_hooks()
        token_loss(output, y).backward()
        gradient_norm(model)
        return chi_net

    return run


def torch_func(model, x, y):
    def projected(parameters, sample, vector):
        return (torch.func.functional_call(model, parameters, sample[None])[0] * vector).sum()

    per_sample = torch.func.vmap(torch.func.grad(projected), in_dims=(None, 0, 0))

    def run():
        output = model(x)
        parameters = {name: parameter.detach() for name, parameter in model.named_parameters()}
        chi_net = sum(float(part.square().sum()) for part in per_sample(parameters, x, signs(output)).values())
        token_loss(output, y).backward()
        gradient_norm(model)
        return chi_net

    return run


CONTENDERS = {"slopecheck": tracked, "Opacus": opacus_ghost, "torch.func": torch_func, "Hutchinson": hutchinson}


def training_step(contender, model, x, y):
    model = copy.deepcopy(model)
    fill_gradients, optimiser = contender(model, x, y), torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step():
        optimiser.zero_grad()
        fill_gradients()
        optimiser.step()

    step()
    return step


def seconds_each(step, repeats):
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    for _ in range(repeats):
        step()
    return (clock() - start) / repeats


def costs(model, x, y, rounds):
    base, steps = training_step(plain, model, x, y), {}
    for name, contender in CONTENDERS.items():
        try:
            steps[name] = training_step(contender, model, x, y)
        except (NotImplementedError, RuntimeError, AttributeError) as error:
            print(f"  {name} raises {type(error).__name__}: {str(error)[:90]}")
    steps = {"plain": base, **steps}
    repeats = {name: max(1, round(TURN_SECONDS / seconds_each(step, 1))) for name, step in steps.items()}
    times = [{name: seconds_each(step, repeats[name]) for name, step in steps.items()} for _ in range(rounds)]
    ratios = {name: statistics.median(turn[name] / turn["plain"] for turn in times) for name in list(steps)[1:]}
    return statistics.median(turn["plain"] for turn in times), ratios


def errors(model, x, y, exact):
    """The root-mean-square error of one probe. With too many outputs for an exact value, the spread about the mean."""
    truth = lnp(model, token_loss, x, y, probes="exact").chi_net if exact else None
    found = {}
    for name in ("slopecheck", "Hutchinson"):
        run = CONTENDERS[name](copy.deepcopy(model), x, y)
        draws = [run() for _ in range(ERROR_DRAWS)]
        if truth is None:
            found[name] = statistics.stdev(draws) / statistics.mean(draws)
        else:
            found[name] = statistics.mean((draw / truth - 1) ** 2 for draw in draws) ** 0.5
    return found


def coverage():
    """How often the 95% interval holds the exact χ_net, and the stated error over the real one, on small models."""
    torch.manual_seed(0)
    vectors, tokens = (torch.randn(16, 8), torch.randint(5, (16,))), torch.randint(16, (2, 8, 4))
    cases = {
        "mlp": (nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 5)), *vectors),
        "llama-tied": (Llama(16, 8, 1, 2, tied=True), *tokens),
        "batch-norm": (nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 5)), *vectors),
        "batch-norm, 8 outputs": (
            nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2)),
            torch.randn(4, 8),
            torch.randint(2, (4,)),
        ),
    }
    for name, (model, x, y) in cases.items():
        truth = lnp(model, token_loss, x, y, probes="exact").chi_net
        for probes in (2, 4) if name.startswith("batch-norm") else (1, 2, 4):
            draws = [lnp(model, token_loss, x, y, probes, seed=seed) for seed in range(COVERAGE_DRAWS)]
            covered = statistics.mean(low <= truth <= high for low, high in (d.chi_net_interval() for d in draws))
            ratio = (sum(d.chi_net_error**2 for d in draws) / sum((d.chi_net - truth) ** 2 for d in draws)) ** 0.5
            print(f"{name}, probes={probes}: covered {covered:.1%}, stated / real error {ratio:.2f}", flush=True)


class Turns:
    """The times of a trainer's steps. A callback with every=2 measures the even ones, and the odd ones are plain."""

    def __init__(self):
        self.ends = []

    def end(self):
        self.ends.append(time.process_time())

    def report(self, name):
        seconds = [later - earlier for earlier, later in pairwise(self.ends[2:])]
        plain, measured = seconds[0::2], seconds[1::2]
        ratio = statistics.median(a / b for a, b in zip(measured, plain, strict=False))
        print(f"{name}: {ratio:.2f} plain steps of {1000 * statistics.median(plain):.0f} ms", flush=True)


def under_lightning(steps):
    import lightning.pytorch as lightning

    (network, x, y), turns = llama(False), Turns()

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def training_step(self, batch, index):
            return token_loss(self.network(x), y)

        def on_train_batch_end(self, *arguments):
            turns.end()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr=1e-5)

    callbacks = [lightning_callback(every=2)]
    lightning.Trainer(accelerator="cpu", max_epochs=1, callbacks=callbacks, barebones=True).fit(Task(), range(steps))
    turns.report("Lightning")


def under_the_trainer(steps):
    """The library's own Llama, of the same sizes."""
    import transformers

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments, **named):
            turns.end()

    sizes = {"hidden_size": 128, "intermediate_size": 344, "num_hidden_layers": 4, "num_attention_heads": 4}
    model, turns = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=2048, **sizes)), Turns()
    data = [{"input_ids": row, "labels": row} for row in torch.randint(2048, (16 * steps, 64))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder, max_steps=steps, per_device_train_batch_size=16, use_cpu=True, save_strategy="no", disable_tqdm=True
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=data, callbacks=[trainer_callback(every=2), Clock]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    turns.report("Hugging Face's Trainer")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--coverage", action="store_true", help="test the standard errors instead")
    parser.add_argument("--callbacks", action="store_true", help="time the Llama under the two trainers instead")
    arguments = parser.parse_args()
    if set(arguments.models) - set(MODELS):
        parser.error(f"the models are {', '.join(MODELS)}")
    torch.set_num_threads(arguments.threads)
    warnings.simplefilter("ignore")  # Opacus warns of its backward hooks, and vmap of attention, on every step
    if arguments.coverage:
        coverage()
        return
    if arguments.callbacks:
        for run in (under_lightning, under_the_trainer):
            run(2 * arguments.rounds + 3)
        return
    for name in arguments.models or MODELS:
        torch.manual_seed(0)
        model, x, y = MODELS[name]()
        print(name, flush=True)
        seconds, ratios = costs(model, x, y, arguments.rounds)
        print(
            f"  cost in plain steps of {1000 * seconds:.0f} ms: " + ", ".join(f"{k} {v:.2f}" for k, v in ratios.items())
        )
        found = errors(model, x, y, exact=y.dim() == 1)
        print("  error of one probe: " + ", ".join(f"{k} {v:.2%}" for k, v in found.items()))


if __name__ == "__main__":
    main()
