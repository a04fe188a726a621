"""Threads, the memory that they may use, and their progress bar."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from sklearn import get_config
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_BLAS_LOCK = threading.Lock()


@contextmanager
def _thread_pool(n_workers: int) -> Iterator[ThreadPoolExecutor]:
    """Threads among which BLAS's own threads are shared out."""
    # In some builds of BLAS the limit is global, so calls that overlapped would
    # restore each other's limits. In others it is local, and each worker must set it.
    with _BLAS_LOCK:
        blas = ThreadpoolController().select(user_api="blas")
        threads = min((library["num_threads"] for library in blas.info()), default=1)
        limit = partial(blas.limit, limits=max(1, threads // n_workers))
        with limit():
            pool = ThreadPoolExecutor(n_workers, initializer=limit)
            try:
                yield pool
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Workers:
    """Runs tasks on threads, and takes their results in order."""

    n_jobs: int = 1
    verbose: bool = False
    # Read at creation: scikit-learn's configuration is local to the caller's thread.
    working_memory: float = field(
        default_factory=lambda: get_config()["working_memory"] * 2**20
    )

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> list[Result]:
        """The result of each task."""
        return self._run(function, tasks, label, list)

    def sum(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str
    ) -> Result:
        """The sum of the results, which are never all held at once."""
        return self._run(function, tasks, label, sum)

    def _run(
        self,
        function: Callable[[Task], Any],
        tasks: Sequence[Task],
        label: str,
        collect: Callable[[Iterable[Any]], Any],
    ) -> Any:
        n_workers = min(self.n_jobs, len(tasks))
        with ExitStack() as stack:
            results: Iterable[Any] = map(function, tasks)
            if n_workers > 1:
                pool = stack.enter_context(_thread_pool(n_workers))
                results = pool.map(function, tasks)
            if self.verbose and tasks:
                from tqdm.auto import tqdm  # in a notebook, this import loads widgets

                results = stack.enter_context(tqdm(results, label, total=len(tasks)))
            return collect(results)
