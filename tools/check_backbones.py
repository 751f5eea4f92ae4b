"""Do the pretrained baselines compute timm's features? It downloads each one's weights."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from keras_pneumonia.models import registry
from keras_pneumonia.models.network import TRUNK, build_network, load_pretrained

# At this odd side, TensorFlow's padding and PyTorch's are the same.
SIDE = 97
IN_PYTORCH = """
import sys, numpy as np, timm, torch
x = torch.from_numpy(np.load("x.npy")).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
for name in sys.argv[1:]:
    features = timm.create_model(name, pretrained=True).eval().forward_features(x)
    np.save(name, features.detach().permute(0, 2, 3, 1).numpy())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, metavar="PYTHON", help="one that has timm")
    names = ("vgg16", "resnet18", "resnet50", "densenet121", "mobilenet", "efficientnet_b0")
    recipes = [registry.recipe_for(name, {"image_size": SIDE}) for name in names]
    x = np.random.default_rng(0).normal(size=(2, SIDE, SIDE, 1)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), x)
        theirs = [recipe.weights.removeprefix("timm/") for recipe in recipes]
        subprocess.run(
            [parser.parse_args().peer, "-c", IN_PYTORCH, *theirs], cwd=folder, check=True
        )
        for recipe, name in zip(recipes, theirs, strict=True):
            load_pretrained(network := build_network(recipe, 2), recipe)
            ours, expected = network.get_layer(TRUNK)(x), np.load(Path(folder, f"{name}.npy"))
            gap = np.abs(ours - expected).max() / np.abs(expected).max()
            print(f"{recipe.model}: largest gap {gap:.1e} of the largest feature", flush=True)


if __name__ == "__main__":
    main()
