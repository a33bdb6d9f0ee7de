import pytest

from tests.compat.differential import Comparison, Round, find_differences, plan_rounds
from tests.compat.generated import generate
from tests.compat.notation import parse_command

pytestmark = pytest.mark.redis


@pytest.mark.threaded
def test_random_commands_get_the_replies_of_redis(tmp_path):
    reports = list(find_differences(tmp_path, plan_rounds(seed=1, count=16_000, groups=None)))
    assert not reports, "\n".join(reports)


def test_a_planted_difference_is_found_and_shrunk(make_server, redis_server):
    """One server has a lower limit on strings, which only SETRANGE far out can show."""
    comparison = Comparison(make_server(proto_max_bulk_len="1mb"), redis_server)
    commands = generate(1, 300, "list") + [parse_command("SETRANGE far 2000000 x")]
    round = Round(commands, protocol=2, low_limits=False, kill=False)
    [difference] = comparison.check(round, read_back=False)
    report = comparison.explain(round, difference)
    assert report.endswith("reproduce:\n    SETRANGE far 2000000 x\n")
