"""Answer films that arrive by HTTP or DICOM. Research software, not a medical device."""

import sys
from collections.abc import Sequence
from pathlib import Path

from keras_pneumonia import cli


def serve(
    model: str | Path | None = None,
    server: str | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    token_file: str | Path | None = None,
    dicom_port: int | None = None,
    send_to: str | None = None,
    aet: str = "PNEUMONIA",
    allow: Sequence[str] = (),
    state_dir: str | Path | None = None,
    max_megabytes: float = 128,
    max_queue: int = 1000,
) -> None:
    """Run the gateway until it is interrupted.

    Args:
        model: A model folder, or its parent to follow the newest version. By default, the
            shipped models.
        server: A model's URL on TensorFlow Serving, in place of ``model``.
        host: The IP address to listen on. Any but loopback needs ``token_file`` and, for
            DICOM, ``allow``.
        port: The HTTP port; 0 takes a free one.
        token_file: A file with the token that every HTTP request must carry.
        dicom_port: The DICOM port; 0 takes a free one. DICOM is off unless this or
            ``send_to`` is given.
        send_to: The archive that gets the results, as ``AET@HOST:PORT``.
        aet: The gateway's own AE title.
        allow: The only DICOM callers to accept, each as ``AET@ADDRESS`` or ``AET@NETWORK``.
        state_dir: The folder for the queue and the log of answers.
        max_megabytes: The largest file to accept.
        max_queue: How many films may wait for an answer or for the archive.

    Example::

        serve("saved_models/clinic", dicom_port=11112, send_to="ORTHANC@127.0.0.1:4242")
    """
    options = dict(locals())
    from keras_pneumonia.gateway.service import run

    run(**options)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("serve", __doc__, "model", "server")
    add = parser.add_argument
    add("--host", metavar="ADDRESS", help="the IP address to listen on (default: 127.0.0.1)")
    add("--port", type=int, help="for HTTP (default: 8080; 0 takes a free one)")
    add("--token-file", metavar="FILE", help="holds the token that HTTP requests must carry")
    add("--dicom-port", type=int, metavar="PORT", help="default: off, or 11112 with --send-to")
    add("--send-to", metavar="AET@HOST:PORT", help="the archive that gets the results")
    add("--aet", help="the gateway's own AE title (default: PNEUMONIA)")
    add("--allow", action="append", metavar="AET@ADDRESS", help="a DICOM caller; may be repeated")
    add("--state-dir", metavar="DIR", help="for the queue and the log (default: the user's own)")
    add("--max-megabytes", type=float, metavar="N", help="the largest file (default: 128)")
    add("--max-queue", type=int, metavar="N", help="how many films may wait (default: 1000)")
    return cli.run(parser, serve, argv)


if __name__ == "__main__":
    sys.exit(main())
