"""Maps keep their order and their number of threads, nested or not."""

import threading
from itertools import count, islice

import pytest

from escuta.parallel import Threads, meanwhile, ordered_map

PATIENCE = 20  # seconds; only a failing test waits


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_chained_and_nested_maps_keep_order_on_their_own_threads(jobs):
    used, calls = set(), []

    def square(number):
        used.add(threading.get_ident())
        calls.append(number)
        return number * number

    with Threads(jobs) as threads:
        rows = threads.map(lambda n: threads.share(square, range(n)), range(30), calls=1)
        found = list(threads.map(tuple, rows))
    assert found == [tuple(k * k for k in range(n)) for n in range(30)]
    assert len(calls) == sum(range(30))
    assert len(used) <= jobs


def test_idle_threads_help_with_one_call():
    together = threading.Barrier(3, timeout=PATIENCE)
    with Threads(3) as threads:
        [places] = threads.map(lambda _: threads.share(lambda _: together.wait(), range(3)), [0])
    assert sorted(places) == [0, 1, 2]


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("bad", [0, 9])
def test_a_failure_in_shared_work_reaches_the_caller(jobs, bad):
    with pytest.raises(ZeroDivisionError), Threads(jobs) as threads:
        list(threads.map(lambda _: threads.share(lambda k: 1 / (k - bad), range(10)), range(50)))


def test_a_map_reads_only_a_little_ahead():
    items = count()
    assert list(islice(ordered_map(str, items, 2), 3)) == ["0", "1", "2"]
    assert next(items) < 20


@pytest.mark.parametrize("jobs", [1, 2])
def test_work_on_the_side_takes_a_thread_only_if_there_is_one(jobs):
    with meanwhile(threading.get_ident, jobs) as ident:
        assert (ident() == threading.get_ident()) == (jobs == 1)
