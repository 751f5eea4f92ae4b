"""The manual's commands parse, its tour runs, and its links and its table of models hold."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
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
    for name, rest in re.findall(r"(?:keras-pneumonia |-m keras_pneumonia\.)(\w+)(.*)", text):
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


def test_the_quick_start_and_the_python_examples_run(in_tmp):
    lines = "\n".join(blocks(ROOT / "docs" / "quick-start.md", "sh")).splitlines()
    script = "\n".join(line for line in lines if " app " not in line or shutil.which("npm"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert re.search(rb"ok +bacterial", done.stdout)
    examples = "\n".join(blocks(ROOT / "docs" / "python-api.md", "python"))
    done = subprocess.run([sys.executable, "-c", examples], capture_output=True)
    assert done.returncode == 0 and b"bacterial" in done.stdout, done.stderr.decode()
