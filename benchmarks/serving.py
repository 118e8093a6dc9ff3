"""The server on loopback: latency beside plain PyTorch, throughput beside `predict`, and a soak test."""

import os
import statistics
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil

import radvqa
from benchmarks.common import parser, seconds, table
from benchmarks.plain import seconds_per_image
from tests.server.serving import serving

CLIENTS, SOAK_REQUESTS, SOAK_IMAGES = 16, 5000, 40
QUESTIONS = ("What plane is this?", "Which organ system is shown?", "Is this a CT or an MRI?")


def ask(client: httpx.Client, image: bytes, question: str = QUESTIONS[0]) -> httpx.Response:
    return client.post("/v1/ask", files={"image": image}, data={"question": question})


def speed(client: httpx.Client, paths: list[Path]) -> None:
    lone, crowd = paths[:20], paths[20:148]
    first = statistics.median(seconds(partial(ask, client, path.read_bytes())) for path in lone)
    again = statistics.median(
        seconds(partial(ask, client, p.read_bytes(), f"Which organ is in image {n}?")) for n, p in enumerate(lone)
    )
    plain = seconds_per_image(lone, batch_size=1)
    rows = [("One plain fp32 pass", plain), ("A new image", first), ("A follow-up question", again)]
    table(
        ("Latency", "Milliseconds", "Share of plain"), ((name, round(1000 * time), time / plain) for name, time in rows)
    )

    with ThreadPoolExecutor(CLIENTS) as pool:
        served = seconds(lambda: list(pool.map(lambda path: ask(client, path.read_bytes()).raise_for_status(), crowd)))
    model = radvqa.load()
    model.warm_up()
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, RADVQA_CACHE=empty):
        direct = seconds(lambda: model.predict([radvqa.Example(path, "", QUESTIONS[0]) for path in crowd]))
    rows = [("`predict`, loaded, nothing cached", direct), (f"{CLIENTS} clients", served)]
    table(("Throughput", "Images/s", "Share"), ((name, len(crowd) / time, direct / time) for name, time in rows))


def soak(client: httpx.Client, paths: list[Path], server: psutil.Process) -> None:
    """Every tenth request is bad, and every fiftieth brings an image that the server has not seen."""
    model, memory = radvqa.load(), []

    def path_for(number: int) -> Path:
        return paths[SOAK_IMAGES + number // 50] if number % 50 == 0 else paths[number * 7 % 1009 % SOAK_IMAGES]

    jobs = [(path_for(number), QUESTIONS[number % 3]) for number in range(SOAK_REQUESTS)]
    distinct = [radvqa.Example(path, "", question) for path, question in set(jobs)]
    expected = {(each.example.image, each.example.question): each.answer for each in model.predict(distinct)}

    def outcome(number: int) -> str:
        path, question = jobs[number]
        if number % 1000 == 999:
            memory.append(round(server.memory_info().rss / 1e6))
        if number % 10 == 9:
            bad = [(path.read_bytes()[:900], question), (b"junk", question), (path.read_bytes(), "?" * 3000)]
            return f"bad, {ask(client, *bad[number % 3]).status_code}"
        response, truth = ask(client, path.read_bytes(), question), expected[path, question]
        assert truth
        best = response.json().get("candidates", [{}])[0]
        is_own = best.get("answer") == truth.answer and abs(best["score"] - truth.candidates[0].score) < 3e-4
        return f"good, {response.status_code}, {'its own answer' if is_own else 'ANOTHER ANSWER'}"

    with ThreadPoolExecutor(CLIENTS) as pool:
        table(("Outcome", "Requests"), Counter(pool.map(outcome, range(SOAK_REQUESTS))).items())
    print(f"Server memory after each 1,000 requests, MB: {memory}")


def main() -> None:
    examples = radvqa.read(parser(__doc__).parse_args().data / "vqa-med-2019").select("val")[1]
    paths = sorted({example.image for example in examples if isinstance(example.image, Path)})
    with serving() as (url, process), httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        speed(client, paths)
        soak(client, paths[200:], psutil.Process(process.pid))


if __name__ == "__main__":
    main()
