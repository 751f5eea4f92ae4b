"""The manual's commands parse, its tour runs, and its links and its table of models hold."""

import contextlib
import importlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from keras_pneumonia import cli
from keras_pneumonia.models import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page, monkeypatch):
    monkeypatch.setattr(cli, "run", lambda parser, command, argv: parser.parse_args(argv))
    text = "\n".join(blocks(page, "sh")).replace("\\\n", "")
    for name, rest in re.findall(r"(?:keras-pneumonia |-m keras_pneumonia\.)(\w+)([^&\n]*)", text):
        importlib.import_module(f"keras_pneumonia.{name}").main(shlex.split(rest, comments=True))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_model_is_in_the_manual():
    text = (ROOT / "docs" / "models.md").read_text()
    assert [name for name in registry.names() if f"`{name}`" not in text] == []


def run_page(name, without):
    """What a page's shell commands print. Lines that hold a text in ``without`` are left out."""
    lines = "\n".join(blocks(ROOT / "docs" / name, "sh")).splitlines()
    script = "\n".join(line for line in lines if not any(text in line for text in without))
    script += "\nwait"  # for a server that the page has told to stop
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # Not pipes: a server that the page left running would hold them open for ever.
    with tempfile.TemporaryFile() as out:
        env = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
        shell = subprocess.Popen(["sh", "-ec", script], env=env, stdout=out, process_group=0)
        try:
            assert shell.wait(900) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        out.seek(0)
        return out.read()


def test_the_quick_start_and_the_python_examples_run(in_tmp, demo_run):
    shutil.copytree(demo_run[0] / "saved_models", "saved_models")  # made by the line left out
    without = ["keras-pneumonia train --data demo", *[" app "] * (not shutil.which("npm"))]
    assert re.search(rb"ok +bacterial", run_page("quick-start.md", without))
    examples = "\n".join(blocks(ROOT / "docs" / "python-api.md", "python"))
    done = subprocess.run([sys.executable, "-c", examples], capture_output=True)
    assert done.returncode == 0 and b"bacterial" in done.stdout, done.stderr.decode()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_path_from_a_clinics_folder_ends_in_a_served_answer(in_tmp):
    served = json.loads(run_page("clinic.md", []).splitlines()[-1])
    assert served["model"].startswith("clinic/1@") and served["label"] == "bacterial"
