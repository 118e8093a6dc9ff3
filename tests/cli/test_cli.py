import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import radvqa
from tests.phantoms import DIAGNOSIS, PLANE, as_flags, read_rows, write_cases, write_rows


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "radvqa", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_score_and_a_second_ask_do_not_import_pytorch(tmp_path, cases, model_folder):
    (tmp_path / "run.txt").write_text("a|cyst\n")
    ask = ("ask", cases.parent / "scan0.png", PLANE, "--model", model_folder)
    for arguments in (["--help"], ["score", tmp_path / "run.txt", tmp_path / "run.txt"], ask):
        modules = imports_of(*arguments)
        assert "radvqa.cli" in modules
        assert "torch" not in modules


def test_ask(cli, cases, model, model_folder, tmp_path):
    image, pictures = cases.parent / "scan100.png", ["--explain", tmp_path / "a.png", "--evidence", tmp_path / "b.png"]
    printed = json.loads(cli("ask", image, PLANE, "--model", model_folder, "--json", *pictures).stdout)
    assert printed == model.ask(image, PLANE).as_dict()
    assert (Image.open(tmp_path / "a.png").size, Image.open(tmp_path / "b.png").width) == ((96, 96), 1672)
    assert cli("ask", image, DIAGNOSIS, "--model", model_folder).stdout.startswith("not sure: ")


def test_predict_then_score_agrees_with_evaluate(cli, cases, model_folder, tmp_path):
    cli("predict", cases, "--split", "test", "--model", model_folder, "--out", tmp_path / "run.txt")
    rows = [row for row in read_rows(cases) if row["split"] == "test"]
    (tmp_path / "truth.txt").write_text("".join(f"{row['image']}|{row['answer']}\n" for row in rows))
    scored = json.loads(cli("score", tmp_path / "run.txt", tmp_path / "truth.txt", "--json").stdout)
    evaluated = json.loads(cli("evaluate", cases, "--model", model_folder, "--json").stdout)
    assert (scored["accuracy"], scored["bleu"]) == (evaluated["accuracy"], evaluated["bleu"])
    assert "Question only" in cli("evaluate", cases, "--model", model_folder).stdout


def test_predict_marks_unreadable_rows_and_spares_its_inputs(cli, cases, model_folder, tmp_path):
    asked = [("scan1.png", PLANE), ("gone.png", PLANE), ("scan0.png", "=1+1")]
    table = write_rows(tmp_path / "t.csv", [{"image": image, "question": question} for image, question in asked])
    command = ("predict", table, "--images", cases.parent, "--model", model_folder, "--out")
    assert "line 3: gone.png" in cli(*command, tmp_path / "out.csv", succeeds=False).stderr
    good, bad, formula = read_rows(tmp_path / "out.csv")
    assert (good["answer"], bad["answer"], formula["question"]) == ("coronal", "", "'=1+1")
    assert "No such file" in bad["error"]
    assert "--overwrite" in cli(*command, tmp_path / "out.csv", succeeds=False).stderr
    assert "one of the inputs" in cli(*command, table, "--overwrite", succeeds=False).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", "gone.png", "What?"], "gone.png: No such file"),
        (["ask", radvqa.sample(), " "], "question is empty"),
        (["ask", radvqa.sample(), "What?", "--window", "40"], "centre and a width"),
        (["train", "gone.csv", "--out", "m"], "does not exist"),
        (["train", "x", "--out", "m", "--method", "svm"], "kernel, bbn-orchestra, seq2seq"),
        (["train", "x", "--out", "m", "--overwite"], "not an option"),
        (["score", "gone.txt", "gone.txt"], "No such file"),
        (["serve", "--host", "0.0.0.0"], "needs a token"),
    ],
)
def test_failures_are_plain(cli, arguments, message, tmp_path):
    result = cli(*arguments, succeeds=False, cwd=tmp_path)
    assert message in result.stderr
    assert not result.stdout


def test_a_folder_named_dl_does_not_break_dicom(cli, model_folder, tmp_path):
    (tmp_path / "dl").mkdir()
    assert cli("ask", radvqa.sample(), PLANE, "--model", model_folder, cwd=tmp_path).stdout


def test_nothing_opens_a_network_connection(cli, starter, need, tmp_path):
    """With the hub's weights cached but not yet converted, so that the converter is watched too."""
    strace = need(shutil.which("strace"), "strace is not installed")
    table, trace = write_cases(tmp_path, 5), tmp_path / "trace"
    # Some libraries hold their telemetry back when they see CI, or the switches that importing radvqa sets.
    environment = {key: value for key, value in os.environ.items() if key != "CI" and "TELEMETRY" not in key}
    environment["RADVQA_CACHE"] = str(tmp_path / "cache")
    watch = (strace, "-f", "--seccomp-bpf", "-A", "-o", trace, "-e", "trace=connect,sendto,sendmsg,sendmmsg,execve")
    for arguments in (
        ("train", table, "--out", tmp_path / "m"),
        ("ask", radvqa.sample(), PLANE),
        ("evaluate", table, "--model", tmp_path / "m"),
    ):
        cli(*arguments, prefix=watch, env=environment)
    assert trace.read_text().count("execve(") >= 3
    assert "AF_INET" not in trace.read_text()


def test_training_from_the_command_line(cli, cases, tiny, tmp_path):
    result = cli("train", cases, "--out", tmp_path / "m", "--landmarks", "77", *as_flags(tiny))
    assert "question only" in result.stdout
    assert radvqa.load(tmp_path / "m").summary.settings["landmarks"] == 77
