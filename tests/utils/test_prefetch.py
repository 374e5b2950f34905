import itertools
import sys

import pytest

from feater_mm.utils.prefetch import prefetched
from tests.workspace import finish, start


def test_an_error_comes_after_the_items_before_it():
    items = prefetched(6 // number for number in (3, 2, 1, 0, 1))
    assert list(itertools.islice(items, 3)) == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_it_reads_only_a_little_ahead_and_closes_its_source():
    made = []
    source = (made.append(number) for number in itertools.count())
    items = prefetched(source)
    next(items), items.close()
    assert 1 <= len(made) <= 4 and next(source, "closed") == "closed"


def test_it_goes_on_after_the_main_thread_has_ended(tmp_path):
    code = """if True:
        import threading, time
        from feater_mm.utils.prefetch import prefetched
        items = prefetched(time.sleep(0.02) or number for number in range(20))
        next(items), threading.Thread(target=lambda: print(sum(items))).start()
    """
    assert finish(start(sys.executable, "-c", code, cwd=tmp_path)) == "190\n"
