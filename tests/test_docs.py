"""Runs every `sh` and `python` block of the manual.

The README gets an empty folder, and each other page a folder with a made-up cases.csv and a chest.dcm.
The page on labels also gets those images in class folders, and with a sheet, boxes and corrections.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import radvqa
from tests.phantoms import MASS, read_rows, write_cases, write_rows
from tests.server.serving import serving

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
DEFAULT_ADDRESS = "http://localhost:8000"


def write_labels(folder):
    films = [row for row in read_rows(folder / "cases.csv") if row["question"] == MASS]
    findings = {row["image"]: "Mass" if row["answer"] == "yes" else "No Finding" for row in films}
    for image, finding in findings.items():
        (folder / "films" / finding).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / image, folder / "films" / finding)
    write_rows(folder / "labels.csv", [{"image": image, "findings": each} for image, each in findings.items()])
    box = {"finding": "Mass", "x": 30, "y": 30, "width": 20, "height": 20}
    write_rows(folder / "boxes.csv", [{"image": image, **box} for image in findings if findings[image] == "Mass"])
    write_rows(folder / "fixes.csv", [{"image": films[0]["image"], "findings": "No Finding"}])


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if BLOCK.search(page.read_text("utf-8"))])
def test_the_examples_run(name, starter, need, tmp_path):
    blocks = BLOCK.findall(PAGES[name].read_text("utf-8"))
    if name != "README.md":
        write_cases(tmp_path, 12)
        shutil.copy(radvqa.sample(), tmp_path / "chest.dcm")
    if name == "labels.md":
        write_labels(tmp_path)
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    needs_server = any(DEFAULT_ADDRESS in code for _, code in blocks) and need(shutil.which("curl"), "no curl")
    with serving() if needs_server else nullcontext((DEFAULT_ADDRESS, None)) as (address, _):
        for language, code in blocks:
            command = [
                *(("sh", "-ec") if language == "sh" else (sys.executable, "-c")),
                code.replace(DEFAULT_ADDRESS, address),
            ]
            result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert result.returncode == 0, code + result.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target in re.findall(r"\]\(([^)#]+)", PAGES[name].read_text("utf-8")):
        assert (PAGES[name].parent / target).exists(), target
