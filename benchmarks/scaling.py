"""The kernel fit on 15,000 and 150,000 made-up rows of one family, and its scalable solver on real data."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import radvqa
from benchmarks.common import parser, run, table
from radvqa._util.arrays import unit
from radvqa.analysis.formatting import points
from radvqa.methods.contract import Inputs, TrainingSet
from radvqa.methods.kernel.method import Kernel, Settings
from radvqa.questions import bank as questions

IMAGE_WIDTH, QUESTION_WIDTH, QUESTIONS, ANSWERS, ROWS_PER_IMAGE = 3456, 640, 2000, 500, 4


def fit_made_up(rows: int) -> None:
    random, image_index = np.random.default_rng(0), np.arange(rows) // ROWS_PER_IMAGE
    classes = random.integers(ANSWERS, size=image_index.max() + 1)
    images = random.standard_normal((len(classes), IMAGE_WIDTH), np.float32)
    images += random.standard_normal((ANSWERS, IMAGE_WIDTH), np.float32)[classes]
    asked = unit(random.standard_normal((QUESTIONS, QUESTION_WIDTH), np.float32))
    question_index, routes = random.integers(QUESTIONS, size=rows), [questions.Route(0, [], [], "")] * rows
    inputs = Inputs(
        [], unit(images), np.ones(len(images)), images, [""] * QUESTIONS, asked, image_index, question_index, routes
    )
    answers = list(map(str, range(ANSWERS)))
    training_set = TrainingSet(inputs, answers, classes[image_index], image_index, 0, Path(), inputs.families)
    held = Kernel.fit(training_set, Settings())[1]
    assert (
        np.mean([ranking[0][0] == str(training_set.labels[row]) for row, ranking in zip(held.rows, held.rankings)])
        > 0.9
    )


def main() -> None:
    data = parser(__doc__).parse_args().data
    program = "from benchmarks.scaling import fit_made_up; fit_made_up({})"
    table(
        ("Rows", "Seconds", "Peak GB"),
        ((f"{rows:,}", *run(sys.executable, "-c", program.format(rows))) for rows in (15_000, 150_000)),
    )

    # No real family is large enough to need landmarks, so make all of a data set's rows one.
    questions.find_families = lambda vectors, *_: np.zeros(len(vectors), np.intp)
    rows = []
    for name, landmarks in (("vqa-med-2019", Settings().landmarks), ("slake", 2500)):
        solvers = (Settings(exact_rows=20_000), replace(Settings(exact_rows=1), landmarks=landmarks))
        models = [radvqa.train(data / name, train_only=True, **vars(solver)) for solver in solvers]
        exact, scalable = (radvqa.evaluate(data / name, model, split="val") for model in models)
        accuracies = (f"{100 * each.accuracy:.2f}" for each in (exact, scalable))
        baseline = points(exact.question_only.mean())
        rows.append((name, f"{models[0].summary.rows:,}", f"{landmarks:,}", *accuracies, baseline))
    table(("As one family", "Rows", "Landmarks", "Exact", "Scalable", "Question only"), rows)


if __name__ == "__main__":
    main()
