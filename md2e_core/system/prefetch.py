"""Reading the next file while the network works on this one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetched(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2
) -> Generator[tuple[Item, Future[Result]], None, None]:
    """Each item with the future of `work` on it, in order, begun at most `ahead` items early."""
    with ThreadPoolExecutor(1) as pool:
        begun: deque[tuple[Item, Future[Result]]] = deque()
        for item in items:
            begun.append((item, pool.submit(work, item)))
            if len(begun) > ahead:
                yield begun.popleft()
        yield from begun
