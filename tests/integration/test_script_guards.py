"""The known holes of stock Lua 5.1.5. CI runs these under AddressSanitizer too."""
import struct

import pytest

GIVES_IN_PIECES = """
    local function pieces(...)
      local rest = {...}
      return function() collectgarbage() collectgarbage() return table.remove(rest, 1) end
    end """


@pytest.mark.parametrize("name, shown", [("nil", b"(load)"), ("'=a\\0b'", b"a")])
def test_a_chunks_name_outlives_a_collection_while_it_is_read(client, name, shown):
    """CVE-2025-49844. Lua copies these two names, so the argument does not keep them alive. After
    an empty first piece, its parser asks for another before it has taken hold of the name."""
    script = GIVES_IN_PIECES + f"return type(load(pieces('', 'return +'), {name}))"
    assert client("EVAL", script, 0) == b"function"
    script = GIVES_IN_PIECES + f"return select(2, load(pieces('return', ' +'), {name}))"
    assert client("EVAL", script, 0) == shown + b":1: unexpected symbol near '+'"
    script = GIVES_IN_PIECES + f"return load(pieces('return ', 4, '2'), {name})()"
    assert client("EVAL", script, 0) == 42


@pytest.mark.parametrize("first, last", [("-2^31", "2^31 - 1"), ("0", "2^31 - 1"), ("-2^31", "1"),
                                         ("-1", "2^31 - 1"), ("1", "8001")])
def test_unpack_refuses_a_huge_range(client, first, last):
    """CVE-2025-46817."""
    assert "too many results" in client.error("EVAL", f"unpack({{1, 2}}, {first}, {last})", 0)


def test_unpack_reaches_the_ends_of_its_range(client):
    script = ("local high, low = 2^31 - 1, -2^31 "
              "return {unpack({[high] = 1}, high, high), unpack({[low] = 2}, low, low)}")
    assert client("EVAL", script, 0) == [1, 2]


@pytest.mark.parametrize("start", ["return [", "--[", "return [[ ]"])
def test_a_huge_long_bracket_does_not_reach_the_lexer(client, start):
    """CVE-2025-46819."""
    source = start + "=" * 2**20
    assert "too many '='" in client.error("EVAL", source, 0)
    for loading in ["loadstring(ARGV[1])", "load(function() return table.remove(ARGV) end)"]:
        assert b"too many '='" in client("EVAL", f"return select(2, {loading})", 0, source)


def test_long_brackets_and_long_runs_of_equals_signs_still_work(client):
    level = "=" * 1000
    assert client("EVAL", f"return #[{level}[x{'=' * 2**21}]{level}]", 0) == 2**21 + 1


def test_a_script_leaves_nothing_for_the_next(client):
    """CVE-2025-46818. It tries every way of writing on every table that it can reach."""
    vandal = """
        local seen, count = {}, 0
        local function spoil(v)
          if v == nil or seen[v] then return end
          seen[v] = true
          if type(v) == 'table' then
            count = count + 1
            for key, item in pairs(v) do
              spoil(item) spoil(rawget(v, key)) pcall(function() v[key] = nil end)
            end
            for _, part in ipairs({pairs(v)}) do spoil(part) end
          end
          spoil(getmetatable(v))
          pcall(function() v.left = 1 end) pcall(rawset, v, 'left', 1) pcall(table.insert, v, 1)
          pcall(setmetatable, v, {__index = {left = 1}})
        end
        for _, v in ipairs({_G, '', 0, true, spoil, cjson.null, coroutine.create(spoil)}) do
          spoil(v)
        end
        return count"""
    survey = """
        local found = {}
        for name, v in pairs(_G) do
          found[#found + 1] = name
          for key in pairs(type(v) == 'table' and v or {}) do found[#found + 1] = name .. key end
        end
        for _, v in ipairs({_G, math, '', 0, true, type, cjson.null}) do
          found[#found + 1] = tostring(select(2, pcall(function() return v.left end)))
        end
        table.sort(found)
        return {found, ('ab'):len()}"""
    before = client("EVAL", survey, 0)
    assert client("EVAL", vandal, 0) > 10
    assert client("EVAL", survey, 0) == before
    for name in ["setfenv", "getfenv", "newproxy"]:
        assert name.encode() not in before[0]


def test_tohex_takes_the_lowest_width(client):
    """CVE-2024-31449."""
    assert client("EVAL", "return bit.tohex(65535, -2147483648)", 0) == b"0000FFFF"


def test_no_bytecode_is_loaded(client):
    header, code = b"\x1bLuaQ\0\1\4\x08\4\x08\0", b"\2\0\0\0\1\0\0\0\x1e\0\0\1"
    constants = b"\1\0\0\0\3" + struct.pack("<d", 7)
    return_7 = header + bytes(16) + b"\0\0\2\2" + code + constants + bytes(16)
    assert "unexpected symbol" in client.error("EVAL", return_7, 0)
    assert "unexpected symbol" in client.error("SCRIPT", "LOAD", return_7)
    for loading in ["loadstring(ARGV[1])", "load(function() return table.remove(ARGV) end)"]:
        assert b"unexpected symbol" in client("EVAL", f"return select(2, {loading})", 0, return_7)


@pytest.mark.parametrize("call", ["find(s, p)", "match(s, p)", "gmatch(s, p)()", "gfind(s, p)()",
                                  "gsub(s, p, '')"])
def test_a_pattern_cannot_overflow_the_c_stack(client, call):
    script = f"local s, p = ('a'):rep(ARGV[1]), ('a?'):rep(ARGV[1]) return (string.{call})"
    assert "pattern too complex" in client.error("EVAL", script, 0, 300_000)
    assert client("EVAL", script, 0, 5000) is not None


def test_long_patterns_that_do_not_recurse_still_work(client):
    script = ("local s = ('a-'):rep(1e4) "
              "return {s:find(s, 1, true), (s:find(('a%-'):rep(1e4)))}")
    assert client("EVAL", script, 0) == [1, 1]


@pytest.mark.parametrize("start, resuming", [("create", "coroutine.resume, co"), ("wrap", "co")])
def test_a_coroutine_whose_stack_cannot_grow_does_not_end_the_process(make_server, start, resuming):
    client = make_server(script_max_memory="4mb").client()
    script = f"""
        local co, arguments, ballast = coroutine.{start}(function() end), {{}}
        local function fill() while true do ballast = {{ballast}} end end
        local function resume(...) pcall(fill) pcall({resuming}, ...) end
        for i = 1, 3000 do arguments[i] = i end
        collectgarbage('stop')
        select('#', unpack(arguments, 1, 7500))
        resume(unpack(arguments))
        ballast = nil"""
    client.pipeline([("EVAL", script, 0)])
    assert client("EVAL", "return 1", 0) == 1
