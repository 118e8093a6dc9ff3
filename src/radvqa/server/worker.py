"""The one thread that runs the model, on whichever requests have gathered since it last looked."""

import asyncio
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

from cachetools import LRUCache, cached

from radvqa import blas
from radvqa.data.decoding import Picture, decode
from radvqa.errors import ImageError
from radvqa.model.answers import Answer
from radvqa.model.model import Model
from radvqa.parallel import map_threads
from radvqa.server.schemas import Query

Result = TypeVar("Result")
MAX_BATCH = 16
RECENT_PIXEL_BYTES = 128_000_000
LEAST_PICTURE_BYTES = 2_000_000  # what a small picture counts as, which bounds their number too


class Worker:
    def __init__(self, model: Model, count_batch: Callable[[int], None]) -> None:
        self._model, self._count_batch = model, count_batch
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Query, asyncio.Future[list[Answer]]]] = []
        self._draining: asyncio.Task[None] | None = None
        recent: LRUCache[object, Picture] = LRUCache(RECENT_PIXEL_BYTES, _bytes_held)
        self.picture = cached(recent, _key, threading.Lock())(lambda query: decode(query.image, query.view))

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work))

    async def ask(self, query: Query) -> list[Answer]:
        answers = asyncio.get_running_loop().create_future()
        self._waiting.append((query, answers))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answers

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            self._count_batch(len(batch))
            try:
                results = await self.run(partial(self._answer, [query for query, _ in batch]))
            except Exception as error:  # a fault must reach the requests, not strand them
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results):
                if not future.done():
                    future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)

    @blas.single_threaded()
    def _answer(self, queries: list[Query]) -> list[list[Answer] | Exception]:
        results: dict[int, list[Answer] | Exception] = {}
        alike = defaultdict(list)
        for position, (query, picture) in enumerate(zip(queries, map_threads(self._picture_or_error, queries))):
            if isinstance(picture, Picture):
                alike[query.top_k, query.target_accuracy].append((position, picture))
            else:
                results[position] = picture
        for (top_k, target), jobs in alike.items():
            rows = [(picture, question) for position, picture in jobs for question in queries[position].questions]
            reading = self._model.read(*zip(*rows))
            answers = iter(self._model.answer(reading, top_k=top_k, target_accuracy=target, evidence=True))
            results |= {position: list(islice(answers, len(queries[position].questions))) for position, _ in jobs}
        return [results[position] for position in range(len(queries))]

    def _picture_or_error(self, query: Query) -> Picture | ImageError:
        try:
            return self.picture(query)
        except ImageError as error:
            return ImageError(str(error))  # a fresh one, whose traceback does not keep the upload alive


def _key(query: Query) -> object:
    return hashlib.sha256(query.image).digest(), query.view


def _bytes_held(picture: Picture) -> int:
    return max(
        LEAST_PICTURE_BYTES, picture.image.width * picture.image.height * (1 if picture.image.mode == "L" else 4)
    )
