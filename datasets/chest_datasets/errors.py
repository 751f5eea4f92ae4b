"""The one error that is the input's fault rather than the program's."""


class InputError(ValueError):
    """Unusable input. The message names the file or option, and the cause."""


class UnreadableImage(InputError):
    """A file that holds no picture. The message is the cause; the caller knows the name."""
