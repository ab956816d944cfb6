"""python -m gemmlet run -- COMMAND: runs a program with libgemmlet_cublas in front of cuBLAS and cuBLASLt."""
import argparse
import os
import sys

from ._library import FOLDER


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m gemmlet")
    run = parser.add_subparsers(dest="action", required=True).add_parser(
        "run", usage="python -m gemmlet run -- COMMAND [ARGUMENT]...", help="run a program under the preload",
        description="Serves a program's cuBLAS and cuBLASLt products, and says at its end what was passed on.")
    run.add_argument("command", nargs="+", metavar="COMMAND")
    command = parser.parse_args().command

    library = str(FOLDER / "libgemmlet_cublas.so.0")
    if " " in library or ":" in library:
        sys.exit(f"gemmlet: LD_PRELOAD cannot name {library}, which has a space or a colon; install it elsewhere")
    preloads = f"{library} {os.environ.get('LD_PRELOAD', '')}".strip()
    try:
        os.execvpe(command[0], command, {"GEMMLET_VERBOSE": "1", **os.environ, "LD_PRELOAD": preloads})
    except OSError as error:
        print(f"gemmlet: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main()
