"""The command line that the modes of tests/compat/run share."""
import argparse

MAX_DIFFERENCES = 8


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be positive")
    return number


def make_parser(mode: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"tests/compat/run {mode}".rstrip(),
                                     description=description)
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    return parser


def add_group(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--group", help="only these groups or commands, such as list,sort")


def add_count(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--count", type=positive, default=100_000,
                        help=f"{what} (default: %(default)s)")
    parser.add_argument("--max-differences", type=positive, default=MAX_DIFFERENCES, metavar="N",
                        help="stop after this many (default: %(default)s)")


def add_rounds(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument("--rounds", type=positive, default=default,
                        help="each takes the next seed (default: %(default)s)")
