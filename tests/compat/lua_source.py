"""Random Lua scripts that call the libraries with good, odd and wrong arguments.

Each returns one string that shows all of its results, or the error, exactly: numbers with every
digit, and tables with their length and their keys in the order of `pairs`.
"""
import random
from typing import Callable, Sequence, TypeVar

T = TypeVar("T")

PRELUDE = """local function show(v)
  if type(v) == 'number' then return v ~= v and 'nan' or string.format('%.17g', v) end
  if type(v) == 'string' then return '"' .. v .. '"' end
  if type(v) == 'function' then return 'function' end
  if type(v) ~= 'table' then return tostring(v) end
  local parts = {'#' .. #v}
  for key, item in pairs(v) do
    if type(key) == 'table' then return 'a table whose order depends on addresses' end
    parts[#parts + 1] = show(key) .. '=' .. show(item)
  end
  return '{' .. table.concat(parts, ' ') .. '}'
end
local function all(...)
  local parts = {}
  for i = 1, select('#', ...) do parts[i] = show((select(i, ...))) end
  return table.concat(parts, ', ')
end
"""

EDGE_NUMBERS = ("0 tonumber('-0') 0.5 1.5 2.5 -2.5 0.1 10.625 1/3 127 128 255 256 -32 -33 -128 "
                "-129 65535 65536 2^31 -2^31 2^31-1 2^32 2^32+5 2^53 2^53+2 2^63 -2^63 2^64 1e14 "
                "1e15 99999999999999.5 123456789012345 0.0001 0.00001 1e100 1e308 5e-324 1/0 -1/0 "
                "0/0").split()
NUMERALS = ["1", "-7", "007", "1.", ".5", "1e3", "1E+2", "1e", "0x1F", "0x", "0b1", " 12 ", "1 2",
            "inf", "-Infinity", "nan", "1e999", "1e-400", "+3", "-", "-0", "1.2.3", "1,5", "z",
            "12345678901234567890", "0.30000000000000004", "9007199254740993"]
WORDS = "id user item qty name tags a b c x data opts attempts delay timestamp".split()
PIECES = [*WORDS, *" \"\\/%\n\t\0\x01\x7f\xe4\xff.-()[]", "Hello", "12", "3.5"]
PATTERN_PIECES = ("a b x . %a %d %s %w %p %u %l %x %c %z %A %S %. %% [a-f] [^%s] [%d.] ( ) () "
                  "(%w+) (.-) * + - ? ^ $ %1 %b() %f[%w] [ %").split()
JSON_PIECES = [*'{}[]:,"\\ \n\0-', "true", "false", "null", "nul", '"a"', "\\u00e9", "\\ud83d",
               "\\ude00", "\\u12", "\\n", "\\q", *NUMERALS]
JSON_STRINGS = [*WORDS, "", "a\\/b", "\\u00e9\\u20AC\\u0000", "\\ud83d\\ude00",
                '\\"\\\\\\b\\f\\r\\t']
STRUCT_NUMBERS = "b B h H i I l L T f d i1 i2 i3 I3 i5 I6 i8 I10".split()
STRUCT_STRINGS = ["s", "c", "c0", "c3"]
STRUCT_OTHERS = ["<", ">", "!", "x", " ", "!2", "!4", "!3", "i33", "=", "z"]


def quote(text: str) -> str:
    return "'" + "".join(c if " " <= c <= "~" and c not in "'\\" else f"\\{ord(c):03}"
                         for c in text) + "'"


class ScriptWriter:
    """Each method gives a piece of Lua. Those named for a library give a function's body."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def _pick(self, choices: Sequence[T]) -> T:
        return self._random.choice(choices)

    def _chance(self, percent: int) -> bool:
        return self._random.randrange(100) < percent

    def _some(self, make: Callable[[], str], most: int, least: int = 0) -> list[str]:
        return [make() for _ in range(self._random.randint(least, most))]

    def _joined(self, pieces: list[str], most: int) -> str:
        return "".join(self._some(lambda: self._pick(pieces), most))

    def _either(self, *makers: Callable[[], str]) -> str:
        return self._pick(makers)()

    # Values

    def small(self) -> str:
        return str(self._random.randint(-4, 12))

    def number(self) -> str:
        r = self._random
        return self._either(
            self.small, lambda: self._pick(EDGE_NUMBERS),
            lambda: str(r.randint(-1, 1) * r.getrandbits(r.randint(1, 60))),
            lambda: f"{r.uniform(-1, 1) * 10 ** r.randint(-6, 16):.{r.randint(1, 17)}g}")

    def text(self) -> str:
        if self._chance(15):
            return quote(self._pick(NUMERALS))
        return quote(self._joined(PIECES, 12 if self._chance(20) else 4))

    def _key(self) -> str:
        # Redis hashes strings of 32 bytes and more in its own way, so their order differs.
        return self._either(lambda: quote(self._pick(WORDS)), lambda: quote(self._pick(WORDS)),
                            lambda: quote(self._joined(PIECES, 3)), self.small,
                            lambda: self._pick(["1.5", "30", "true", "-1e100"]))

    def list_of(self, item: Callable[[], str]) -> str:
        return "{" + ", ".join(self._some(item, 18 if self._chance(10) else 5)) + "}"

    def table_value(self, depth: int = 2) -> str:
        items = self._some(lambda: self.value(depth - 1), 5) if self._chance(60) else []
        if not items or self._chance(20):
            items += self._some(lambda: f"[{self._key()}] = {self.value(depth - 1)}", 9)
        return "{" + ", ".join(items) + "}"

    def value(self, depth: int = 2) -> str:
        if depth > 0 and self._chance(25 * depth):
            return self.table_value(depth)
        return self._either(self.number, self.text,
                            lambda: self._pick(["true", "false", "nil", "cjson.null", "{}"]))

    def _call(self, name: str, *arguments: str) -> str:
        """Now and then with too few arguments, or with one of the wrong type."""
        given = list(arguments)
        if given and self._chance(8):
            wrong = self._pick(["nil", "{}", "true", "'x'", "2"])
            given[self._random.randrange(len(given))] = wrong
        if self._chance(8):
            del given[self._random.randint(0, len(given)):]
        return f"{name}({', '.join(given)})"

    def _one_call(self, library: str, shapes: dict[str, list[Callable[[], str]]]) -> str:
        """`shapes` has the arguments of each function, or of several apart by spaces."""
        name, makers = self._pick([(name, makers) for names, makers in shapes.items()
                                   for name in names.split()])
        return self._call(library + name, *(make() for make in makers))

    # Libraries

    def _pattern(self) -> str:
        return quote(self._joined(PATTERN_PIECES, 5))

    def _format_call(self) -> str:
        letters = self._some(lambda: self._pick("diuxXocefgEGsqs"), 3, least=1)
        text = " ".join("%" + self._joined(list("-+ #0"), 1) + self._pick(["", "", "7", "20"]) +
                        self._pick(["", "", ".0", ".2", ".14"]) + letter for letter in letters)
        return self._call("string.format", quote(text),
                          *(self.text() if c in "sq" else self.number() for c in letters))

    def string(self) -> str:
        if self._chance(25):
            return f"return {self._format_call()}"
        if self._chance(10):
            return (f"local t = {{}} for a, b in string.gmatch({self.text()}, {self._pattern()}) "
                    "do t[#t + 1] = {a, b} end return t")
        text, small, pattern = self.text, self.small, self._pattern
        return "return " + self._one_call("string.", {
            "len lower upper reverse": [text], "sub byte": [text, small, small],
            "rep": [text, small], "char": [small, small], "find match": [text, pattern, small],
            "find": [text, text, small, lambda: "true"],
            "gsub": [text, pattern, lambda: self._pick(
                ["'<%0>'", "'%1%2'", "'%'", "string.upper", "{a = 1, b = false}"]), small]})

    def base(self) -> str:
        value, small = self.value, self.small
        return "return " + self._either(
            lambda: f"tostring({self.number()}), {self.number()} .. ''",
            lambda: f"tonumber({self.text()}), tonumber({quote(self._pick(NUMERALS))})",
            lambda: " ".join([self._either(self.number, self.text),
                              self._pick("+ - * / % ^ < <= ==".split()),
                              self._either(self.number, self.text)]),
            lambda: f"unpack({self.table_value()})",
            lambda: self._one_call("", {
                "tonumber": [self.text, lambda: self._pick(["2", "10", "16", "36", "99"])],
                "unpack": [self.table_value, small, small], "select": [small, value, value],
                "next type assert": [value], "rawget rawequal": [self.table_value, small],
                "loadstring": [self.text]}))

    def table(self) -> str:
        def step() -> str:
            if self._chance(30):
                return f"t[{self._key()}] = {self.value(0)}"
            t, small = (lambda: "t"), self.small
            return "r[#r + 1] = {" + self._one_call("table.", {
                "insert": [t, self.text], "insert concat": [t, small, small], "remove": [t, small],
                "remove getn maxn sort": [t], "concat": [t, self.text],
                "sort": [t, lambda: "function(a, b) return tostring(a) > tostring(b) end"]}) + "}"
        start = self.list_of(self._pick([self.number, self.text]))
        steps = [each for each in self._some(step, 5) if "{}" not in each]  # An address would show.
        return f"local t, r = {start}, {{}} {' '.join(steps)} return t, r"

    def math(self) -> str:
        number, small = self.number, self.small
        if self._chance(15):
            draws = self._some(lambda: self._call("math.random", *self._some(small, 2)), 4, least=1)
            return f"math.randomseed({number()}) return {', '.join(draws)}"
        return "return " + self._one_call("math.", {
            "abs ceil floor sqrt exp log log10 modf frexp deg rad sin cos tan asin acos atan "
            "sinh cosh tanh": [number], "fmod mod pow atan2 min max": [number, number],
            "ldexp": [number, small]})

    def bit(self) -> str:
        number = self.number
        return "return " + self._one_call("bit.", {
            "tobit bnot bswap tohex": [number], "band bor bxor": [number, number, number],
            "lshift rshift arshift rol ror tohex": [number, number]})

    def _json(self, depth: int = 3) -> str:
        def string() -> str:
            return f'"{self._pick(JSON_STRINGS)}"'
        if self._chance(3):
            return self._joined(JSON_PIECES, 3)
        if self._chance(100 - 28 * depth):
            return self._either(string, self.small, lambda: self._pick(["true", "false", "null"]),
                                lambda: repr(round(self._random.uniform(-99, 99), 3)))
        if self._chance(40):
            return "[" + ",".join(self._some(lambda: self._json(depth - 1), 6)) + "]"
        return "{" + ", ".join(self._some(lambda: f"{string()}:{self._json(depth - 1)}", 9)) + "}"

    def _json_setting(self) -> str:
        def switch() -> str:
            return self._pick(["true", "false", "'on'", "'off'", "'null'"])
        return self._one_call("json.", {
            "encode_sparse_array": [switch, self.small, self.small],
            "encode_max_depth decode_max_depth encode_number_precision": [self.small],
            "encode_invalid_numbers decode_invalid_numbers decode_array_with_array_mt "
            "encode_keep_buffer": [switch]})

    def _with_holes(self, table: str) -> str:
        """What `#` then says depends on how the table was built."""
        holes = self._some(lambda: f"t[{self._random.randint(1, 8)}] = nil", 2)
        return f"local t = {table} if type(t) == 'table' then {' '.join(holes)} end return t"

    def cjson(self) -> str:
        settings = self._some(self._json_setting, 2) if self._chance(40) else []
        return (f"local json = cjson.new() local set = {{{', '.join(settings)}}} " + self._either(
            lambda: f"return set, {self._call('json.encode', self.value())}",
            lambda: f"return set, json.encode({self.list_of(self.number)})",
            lambda: f"return {self._call('json.decode', quote(self._joined(JSON_PIECES, 5)))}",
            lambda: f"return json.decode({quote(self._pick(NUMERALS))})",
            lambda: self._with_holes(f"json.decode({quote(self._json())})"),
            lambda: f"return json.encode(json.decode({quote(self._json())}))"))

    def cmsgpack(self) -> str:
        def packed() -> str:
            if self._chance(25):
                return quote("".join(self._some(lambda: chr(self._pick(
                    [self._random.randrange(0xc0, 0xe0), self._random.randrange(256), 0, 1])), 10)))
            whole = self._call("cmsgpack.pack", *self._some(self.value, 3, least=1))
            return f"{whole}:sub(1, -2)" if self._chance(10) else whole
        return self._either(
            lambda: f"return {packed()}", lambda: self._with_holes(f"cmsgpack.unpack({packed()})"),
            lambda: "return " + self._one_call("cmsgpack.", {
                "unpack unpack_one": [packed], "unpack_one unpack_limit": [packed, self.small],
                "unpack_limit": [packed, self.small, self.small]}))

    def struct(self) -> str:
        letters = STRUCT_NUMBERS * 2 + STRUCT_OTHERS + STRUCT_STRINGS * 2
        fields = self._some(lambda: self._pick(letters), 5)
        layout = quote("".join(fields))
        values = [self.number() if field in STRUCT_NUMBERS else self.text()
                  for field in fields if field not in STRUCT_OTHERS]
        packed = self._call("struct.pack", layout, *values)
        return "return " + self._either(
            lambda: packed, lambda: self._call("struct.size", layout),
            lambda: self._call("struct.unpack", layout, packed),
            # A start past the end is refused at once by cairn, and at the first letter by Redis.
            lambda: self._call("struct.unpack", f"'<' .. {layout}", self.text(), self.small()))

    def redis(self) -> str:
        """Numbers as arguments, and replies as tables."""
        items = ", ".join(self._some(lambda: self._either(self.number, self.text), 9, least=1))
        return (f"redis.call('del', 'list') redis.call('rpush', 'list', {items}) " +
                self._with_holes("redis.call('lrange', 'list', 0, -1)"))


LIBRARIES = ["base", "string", "table", "math", "bit", "cjson", "cmsgpack", "struct", "redis"]


def generate_bodies(seed: int, count: int, libraries: list[str]) -> list[str]:
    writer = ScriptWriter(seed)
    return [getattr(writer, libraries[i % len(libraries)])() for i in range(count)]


def whole_script(body: str) -> str:
    return f"{PRELUDE}return all(pcall(function() {body} end))"
