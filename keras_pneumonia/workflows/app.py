"""The steps of ``app``."""

import tempfile
from pathlib import Path

from keras_pneumonia.store.folder import open_models
from keras_pneumonia.support.console import printable, say
from keras_pneumonia.tablet.site import loopback_server, write_site


def run(model: str | Path | None, out: str | Path | None, port: int) -> None:
    folders = open_models(model)
    if out is not None:
        write_site(folders, Path(out))
        print(printable(f"Wrote {Path(out, 'index.html')}"))
        return
    with tempfile.TemporaryDirectory() as site, loopback_server(Path(site), port) as server:
        write_site(folders, Path(site))
        say(f"Serving {' and '.join(one.name for one in folders)}. Press Ctrl+C to stop.")
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
