import re

import pytest

from tests.results.support import fake


def delay_rows(downloads, tasks):
    metrics = {"download_requests": downloads, "download_delay_mean_s": 0.25 if downloads else None}
    metrics |= {"task_requests": tasks, "task_delay_mean_s": 1.5 if tasks else None}
    return re.findall(r"(?m)^  of (\w+)\* +(.*)", str(fake("lru", 0.5, **metrics)))


@pytest.mark.parametrize(
    ("downloads", "tasks", "rows"),
    [
        (1000, 200, [("downloads", "0.25 s  (1,000 requests)"), ("tasks", "1.5 s  (200 requests)")]),
        (0, 1200, [("tasks", "1.5 s  (1,200 requests)")]),
        (1200, 0, []),
    ],
)
def test_download_and_task_delay_are_apart_where_there_are_tasks(downloads, tasks, rows):
    assert delay_rows(downloads, tasks) == rows
