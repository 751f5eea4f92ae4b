"""Serve the tablet page on this machine, or write it as static files for an HTTPS host."""

import sys
from pathlib import Path

from keras_pneumonia import cli


def app(model: str | Path | None = None, out: str | Path | None = None, port: int = 8000) -> None:
    """Write or serve the page that runs a model in a browser.

    Args:
        model: A model folder or its parent. By default the page holds the shipped models.
        out: Write the files here and return. Without it, serve them until interrupted.
        port: The loopback port to serve on; 0 takes a free one.

    Example::

        app("saved_models/tiny", out="site")
    """
    from keras_pneumonia.workflows.app import run

    run(model, out, port)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("app", __doc__, "model")
    parser.add_argument("--out", metavar="DIR", help="write static files here instead of serving")
    parser.add_argument("--port", type=int, help="default: 8000; 0 takes a free one")
    return cli.run(parser, app, argv)


if __name__ == "__main__":
    sys.exit(main())
