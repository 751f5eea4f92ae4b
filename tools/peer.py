"""The PyTorch side of benchmark.py. It runs in its own environment and prints one JSON object."""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
import torchvision
from torch.nn import functional

SIZE, BATCH, EPOCHS = 224, 32, 4


def as_input(grey: torch.Tensor) -> torch.Tensor:
    """(batch, 1, size, size) in 0-255 to the three standardised channels of ImageNet."""
    x = (grey / 255 - 0.449) / 0.226
    return x.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


def augment(x: torch.Tensor) -> torch.Tensor:
    """Ordinary augmentation (zoom, rotation, shift, flip, brightness), a whole batch at once."""
    zoom, angle, dx, dy, flip, gain = torch.rand(6, len(x)) * 2 - 1
    cos, sin = (1 + 0.15 * zoom) * (0.17 * angle).cos(), (1 + 0.15 * zoom) * (0.17 * angle).sin()
    rows = [cos * flip.sign(), -sin, 0.1 * dx, sin * flip.sign(), cos, 0.1 * dy]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), x.shape, align_corners=False)
    moved = functional.grid_sample(x, grid, align_corners=False)
    return moved * (1 + 0.2 * gain[:, None, None, None])


def train(arrays: str, precision: str) -> dict:
    torch.manual_seed(0)
    data = {name: torch.from_numpy(value) for name, value in np.load(arrays).items()}
    images, labels = data["train_images"][:, None], data["train_labels"]
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=3)
    model = model.to(memory_format=torch.channels_last)
    in_bfloat16 = precision == "auto" and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    autocast = torch.autocast("cpu", enabled=in_bfloat16)
    steps = len(images) // BATCH
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-4, EPOCHS * steps, pct_start=0.1)
    weights = len(labels) / 3 / labels.bincount()
    started = time.perf_counter()
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images))[: steps * BATCH].view(steps, BATCH):
            x = as_input(augment(images[batch].float()))
            with autocast:
                loss = functional.cross_entropy(model(x), labels[batch], weights)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    seconds = time.perf_counter() - started
    with torch.inference_mode(), autocast:
        parts = data["test_images"][:, None].float().split(BATCH)
        logits = torch.cat([model.eval()(as_input(part)) for part in parts])
    return {"seconds": seconds, "logits": logits.float().tolist()}


def forms_of(make: Callable[[], torch.nn.Module], example: torch.Tensor) -> dict[str, Callable]:
    """A network in each form that may be the fastest. Weights do not affect its speed."""
    forms = {}
    for dtype in (torch.float32, torch.bfloat16):
        model = make().eval().to(dtype=dtype, memory_format=torch.channels_last)
        frozen = torch.jit.freeze(torch.jit.trace(model, example.to(dtype), strict=False))
        for name, form in (("eager", model), ("frozen", frozen)):
            forms[f"{name} {dtype}"] = lambda x, form=form, dtype=dtype: form(x.to(dtype))
    return forms


def fastest(forms: dict[str, Callable], x: torch.Tensor, repeats: int) -> dict:
    times = {name: median_seconds(lambda f=form: f(x), repeats) for name, form in forms.items()}
    best = min(times, key=times.__getitem__)
    return {"one_image": times[best], "form": best}


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[3:])


def infer(folder: str) -> dict:
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())

    def read(path: Path) -> np.ndarray:
        grey = cv2.imread(str(path), cv2.IMREAD_REDUCED_GRAYSCALE_2)  # reduced, as ours is
        return cv2.resize(grey, (SIZE, SIZE), interpolation=cv2.INTER_AREA)

    def answer_folder(batch: int) -> None:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            grey = torch.from_numpy(np.stack(list(pool.map(read, files))))[:, None].float()
        for part in grey.split(batch):
            forms[best](as_input(part))

    with torch.no_grad():
        x = as_input(torch.rand(1, 1, SIZE, SIZE) * 255)
        forms = forms_of(torchvision.models.densenet121, x)
        one = fastest(forms, x, 50)
        best = one["form"]
        whole = [median_seconds(lambda n=n: answer_folder(n), 3) for n in (1, 4, 16)]
    return one | {"folder": min(whole)}


def zoocnn(side: str) -> dict:
    size, nn = int(side), torch.nn

    def make() -> nn.Module:
        widths, layers = [1, 32, 64, 128, 256, 512], []
        for before, after in itertools.pairwise(widths):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(True), nn.MaxPool2d(2)]
        dense = [nn.Linear(512 * (size // 32) ** 2, 64), nn.ReLU(True), nn.Dropout(0.44)]
        return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(64, 3))

    model = make().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    images, labels = torch.rand(BATCH, 1, size, size), torch.arange(BATCH) % 3

    def step(model: Callable) -> None:
        x = augment(images).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            loss = functional.cross_entropy(model(x), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    forms = {"eager": model, "compiled": torch.compile(model)}
    speeds = {n: BATCH / median_seconds(lambda f=form: step(f), 40) for n, form in forms.items()}
    with torch.no_grad():
        return fastest(forms_of(make, images[:1]), images[:1], 300) | {"training": speeds}


def effdet_d0(side: str) -> dict:
    """The network alone: its decoding and suppression would only add to the time."""
    import effdet

    def make() -> torch.nn.Module:
        options = {"num_classes": 8, "pretrained_backbone": False, "image_size": (size, size)}
        return Joined(effdet.create_model("efficientdet_d0", **options))

    class Joined(torch.nn.Sequential):
        def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return tuple(itertools.chain(*self[0](x)))

    size = int(side)
    x = as_input(torch.rand(1, 1, size, size) * 255)
    with torch.no_grad():
        return fastest(forms_of(make, x), x, 15)


if __name__ == "__main__":
    benchmarks = {work.__name__: work for work in (train, infer, zoocnn, effdet_d0)}
    print(json.dumps(benchmarks[sys.argv[1]](*sys.argv[2:])))
