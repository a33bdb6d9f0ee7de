from pathlib import Path

import pytest

from tests.compat.transcript import play, read_cases

CASES = [pytest.param(case, id=f"{path.stem}: {case.name}")
         for path in sorted(Path(__file__).with_name("transcripts").glob("*.txt"))
         for case in read_cases(path)]


@pytest.mark.parametrize("case", CASES)
def test_replies_are_those_recorded_from_redis(server, case):
    assert play(case, server) == case.lines


@pytest.mark.redis
@pytest.mark.parametrize("case", CASES)
def test_redis_still_gives_the_recorded_replies(redis_server, case):
    assert play(case, redis_server) == case.lines
