"""Serve the tablet page on this machine, or write it as static files for an HTTPS host."""

import sys
import tempfile
from pathlib import Path

from keras_pneumonia import cli
from keras_pneumonia.console import printable, say
from keras_pneumonia.runtime.folder import open_folder


def app(model: str | Path | None = None, out: str | Path | None = None, port: int = 8000) -> None:
    """With ``out``, write the files and return. Without, serve them until interrupted."""
    from keras_pneumonia.tablet.site import loopback_server, write_site

    folder = open_folder(model)
    if out is not None:
        write_site([folder], Path(out))
        print(printable(f"Wrote {Path(out, 'index.html')}"))
        return
    with tempfile.TemporaryDirectory() as site, loopback_server(Path(site), port) as server:
        write_site([folder], Path(site))
        say(f"Serving {folder.name}. Press Ctrl+C to stop.")
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("app", __doc__, "model")
    parser.add_argument("--out", metavar="DIR", help="write static files here instead of serving")
    parser.add_argument("--port", type=int, help="default: 8000; 0 takes a free one")
    return cli.run(parser, app, argv)


if __name__ == "__main__":
    sys.exit(main())
