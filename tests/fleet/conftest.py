from datetime import UTC, datetime, timedelta

import pytest

import ulpmap


@pytest.fixture
def night(corpus):
    def ingest(day, host, lanes, device="GPU", **stated):
        when = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day - 1)
        path = corpus(lanes, device=device)
        return ulpmap.ingest(path, host=host, captured_at=when, **stated)[0].run

    return ingest
