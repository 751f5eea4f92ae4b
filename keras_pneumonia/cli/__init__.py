"""What every command shares: its parser, a quiet terminal, and its exit status."""

from keras_pneumonia.cli.options import parser_for
from keras_pneumonia.cli.running import SOME_INPUTS_FAILED, run

__all__ = ["SOME_INPUTS_FAILED", "parser_for", "run"]
