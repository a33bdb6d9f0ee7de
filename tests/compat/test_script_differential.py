import pytest

from tests.compat.lua_source import LIBRARIES, generate_bodies
from tests.compat.script_differential import REDIS_ENVIRONMENT, find_differences
from tests.support import RedisServer

pytestmark = pytest.mark.redis


@pytest.fixture
def servers(make_server):
    return make_server(appendfsync="no"), make_server(kind=RedisServer, env=REDIS_ENVIRONMENT)


def test_random_scripts_get_the_replies_of_redis(servers):
    reports = list(find_differences(*servers, generate_bodies(1, 18_000, LIBRARIES)))
    assert not reports, "\n".join(reports[:8])


def test_a_planted_difference_is_found(servers):
    servers[0].client()("EVAL", "cjson.encode_number_precision(3)", 0)
    [report] = find_differences(*servers, ["return cjson.encode(1)", "return cjson.encode(1/3)"])
    assert report.startswith("return cjson.encode(1/3)")
