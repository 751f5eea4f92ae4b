"""JPEG and PNG files to pixels inside the graph, for the Serving signature."""

import tensorflow as tf

from chest_datasets.pixels import MAX_PIXELS, PIXELS_PER_STRAY, STRAY_GAP

_DAMAGED = "not a JPEG or PNG image, or a damaged one"
_TOO_LARGE = f"over the limit of {MAX_PIXELS:,} pixels"


def decode(encoded: tf.Tensor, size: int) -> tf.Tensor:
    """The reader's rule for one JPEG or PNG file, in operators that a server has."""

    def png() -> tf.Tensor:
        # Left to itself the decoder keeps the high byte, which turns 12-bit data black.
        samples = tf.cast(tf.io.decode_png(encoded, channels=1, dtype=tf.uint16), tf.float32)
        whites = tf.constant([2.0**bits - 1 for bits in range(8, 17)])
        white = tf.reduce_min(tf.where(whites >= _brightest(samples), whites, whites[-1]))
        return tf.round(tf.minimum(samples, white) * 255 / white)

    def eight_bits() -> tf.Tensor:
        grey = tf.io.decode_jpeg(encoded, channels=1, dct_method="INTEGER_ACCURATE")
        return tf.cast(grey, tf.float32)

    # Byte 24 of a PNG is its bit depth. decode_jpeg takes the other PNGs as well.
    start = tf.strings.substr(tf.strings.join([encoded, " " * 25]), [1, 24], [3, 1])
    grey = tf.cond(tf.reduce_all(tf.equal(start, [b"PNG", b"\x10"])), png, eight_bits)
    return tf.cast(tf.round(tf.image.resize(grey, (size, size), "area")), tf.uint8)


def _brightest(samples: tf.Tensor) -> tf.Tensor:
    """Without hot pixels, as ``range_without_strays`` has it."""
    flat = tf.reshape(samples, [-1])
    few = tf.size(flat) // PIXELS_PER_STRAY
    top, low = tf.math.top_k(flat, few + 1).values, -tf.math.top_k(-flat, few + 1).values[-1]
    is_below_a_gap = (top[:-1] - top[1:] > STRAY_GAP * (top[-1] - low)) & (top[-1] > low)
    return tf.minimum(top[0], tf.reduce_min(tf.where(is_below_a_gap, top[1:], top[0])))


def _pixel_count(encoded: tf.Tensor) -> tf.Tensor:
    """From the header alone. It fails for any format but PNG and JPEG."""

    def png() -> tf.Tensor:
        sides = tf.strings.substr(encoded, 16, 8)
        return tf.cast(tf.io.decode_raw(sides, tf.int32, little_endian=False), tf.int64)

    def jpeg() -> tf.Tensor:
        return tf.io.extract_jpeg_shape(encoded, tf.int64)[:2]

    # The decoder would take a PNG with other chunks before IHDR, whose size is then elsewhere.
    marks = tf.strings.substr(encoded, [0, 12], [4, 4])
    is_png = tf.reduce_all(tf.equal(marks, [b"\x89PNG", b"IHDR"]))
    return tf.reduce_prod(tf.cond(is_png, png, jpeg))


def decode_or_explain(encoded: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """A file's pixels and an empty string, or black pixels and the reason."""
    black = tf.zeros((size, size, 1), tf.uint8)

    def read(file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        fits = _pixel_count(file) <= MAX_PIXELS
        return tf.cond(fits, lambda: (decode(file, size), ""), lambda: (black, _TOO_LARGE))

    # A decoder's error would fail the whole batch, and only a data set can catch one in a graph.
    decoded = tf.data.Dataset.from_tensors(encoded).map(read).ignore_errors()
    otherwise = tf.data.Dataset.from_tensors((black, _DAMAGED))
    return decoded.concatenate(otherwise).take(1).get_single_element()
