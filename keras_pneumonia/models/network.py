"""A registry trunk with its preprocessing and its head: the network that training fits."""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from chest_datasets.errors import InputError
from keras_pneumonia.models import registry, resnet
from keras_pneumonia.models.detection.anchors import DecodeBoxes, FoldFindings
from keras_pneumonia.models.heads import DenseHead, SVRHead
from keras_pneumonia.models.layers import Enhance, Standardise, StandardiseByData
from keras_pneumonia.recipes.schema import Head, NetworkRecipe
from keras_pneumonia.store.folder import KERAS, SHIPPED, open_folder

STANDARDISE = "standardise"
TRUNK = "trunk"
CLASS_MAPS = "class_maps"
MEMBER = "member_"


def build_network(
    recipe: NetworkRecipe, class_count: int, name: str = "network", support: int = 0
) -> keras.Model:
    """A Keras model from grey levels to logits, or to a detector's output, with random weights.

    Args:
        recipe: What to build, from ``registry.recipe_for``.
        class_count: The number of classes, the healthy one included.
        name: The Keras model's name.
        support: The number of support vectors, once an SVR head has been fitted.

    >>> build_network(registry.recipe_for("tiny", {}), class_count=3).output_shape
    (None, 3)
    """
    pixels = x = keras.Input((recipe.image_size, recipe.image_size, 1))
    for step in recipe.preprocess:
        x = Enhance(step)(x)
    x = (Standardise if recipe.standardise == "image" else StandardiseByData)(name=STANDARDISE)(x)

    build, standardised = registry.lookup(recipe.model).build, keras.Input(x.shape[1:])
    wanted = (class_count - 1, recipe.detection) if recipe.detection else ()
    try:
        trunk = keras.Model(
            standardised, build(standardised, *wanted, **recipe.options), name=TRUNK
        )
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"{recipe.model} cannot take {recipe.options}: {error}") from error
    if not recipe.detection and len(trunk.output_shape) != 4:
        raise InputError(
            f"{recipe.model} gives the shape {trunk.output_shape}; expected a feature map of "
            "(batch, rows, columns, channels), since the head is added for it"
        )
    if recipe.detection:
        return keras.Model(pixels, trunk(x), name=name)
    maps = _class_maps(trunk(x), recipe.head, class_count, support)
    return keras.Model(pixels, layers.GlobalAveragePooling2D(dtype="float32")(maps), name=name)


def _class_maps(x: KerasTensor, head: Head, classes: int, support: int) -> KerasTensor:
    if head.hidden:
        dense = head.model_dump(include={"hidden", "dropout", "sigmoid"})
        dense |= {"classes": classes, "name": CLASS_MAPS}
        return (SVRHead(support, **dense) if support else DenseHead(**dense))(x)
    if head.centre:
        x = layers.BatchNormalization(momentum=0.9, center=False, scale=False, dtype="float32")(x)
    x = layers.Rescaling(head.gain, dtype="float32")(x)
    if head.dropout:
        x = layers.SpatialDropout2D(head.dropout, dtype="float32")(x)
    # Scoring each position before pooling changes no logit, and leaves the Grad-CAM maps in place.
    return layers.Conv2D(
        classes, 1, use_bias=head.bias, kernel_initializer="zeros", dtype="float32", name=CLASS_MAPS
    )(x)


def member_of(
    network: keras.Model, recipe: NetworkRecipe, index: int, reported: Sequence[int] = ()
) -> keras.Model:
    """What the answer is made from: a classifier's class maps, or a detector's boxes.

    ``reported`` holds the positions of the findings that ``detection.findings`` names.
    """
    if recipe.detection:
        size = network.get_layer(TRUNK).input_shape[1]
        output = DecodeBoxes(recipe.detection.model_dump(), size)(network.output)
        if recipe.detection.findings:
            output = FoldFindings(list(reported))(output)
    else:
        output = network.get_layer(CLASS_MAPS).output
    return keras.Model(network.input, output, name=f"{MEMBER}{index}")


def up_to(network: keras.Model, layer: str) -> keras.Model:
    """The network as far as the input of one of its layers."""
    return keras.Model(network.input, network.get_layer(layer).input)


def load_pretrained(network: keras.Model, recipe: NetworkRecipe) -> None:
    trunk = network.get_layer(TRUNK)
    if recipe.weights is None:
        trunk.trainable = True  # freezing random layers would cripple the network
        return
    if recipe.weights in SHIPPED:
        return load_shipped_stages(trunk, recipe.weights)
    load_weights = registry.lookup(recipe.model).load_weights
    if load_weights is None:
        raise InputError(f"the model {recipe.model} trains from scratch and takes no --weights")
    try:
        load_weights(trunk, recipe.weights)
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(f"{recipe.weights}: does not fit {recipe.model} ({error})") from error


def load_shipped_stages(trunk: keras.Model, name: str) -> None:
    """Start a ResNet's stages from those of a shipped model, which needs no download."""
    registry.import_all()
    model = keras.saving.load_model(open_folder(name).checked(KERAS), compile=False)
    shipped = model.get_layer(f"{MEMBER}0").get_layer(TRUNK)
    theirs, ours = resnet.convolutions(shipped), resnet.convolutions(trunk)
    if not ours or not ours.keys() <= theirs.keys():
        raise InputError(f"the weights of {name} fit only up to three stages of swift")
    for layer_name, layer in ours.items():
        layer.set_weights(theirs[layer_name].get_weights())
