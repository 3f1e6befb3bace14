"""Runs the speed benchmarks one after another, and ends with their ratios against the peers.

    python -m benchmarks --data DIR --peer-python PEER/bin/python [NAME...]

docs/benchmarks.md describes DIR and the peer's environment. Leave the machine otherwise idle.
"""

import argparse
import subprocess
import sys

from benchmarks.measure import RATIO

DATA, PEER = "--data", "--peer-python"
NEEDS = {
    "sweep": [],
    "grace": [],
    "footprints": [DATA],
    "llm": [DATA],
    "whole_job": [DATA, PEER],
    "recommenders": [DATA],
    "backbones": [DATA, PEER],
    "preparation": [PEER],
    "scaling": [DATA],
    "interfaces": [DATA],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NEEDS)}; default: all")
    parser.add_argument(DATA)
    parser.add_argument(PEER)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NEEDS):
        parser.error(f"there is no benchmark {min(unknown)}")
    given, ratios, failed = {DATA: arguments.data, PEER: arguments.peer_python}, [], []
    for name in arguments.names or NEEDS:
        print(f"\n## {name}\n", flush=True)
        if missing := [flag for flag in NEEDS[name] if not given[flag]]:
            print(f"Skipped: it needs {' and '.join(missing)}.")
            continue
        command = [sys.executable, "-u", "-m", f"benchmarks.{name}", *(f"{flag}={given[flag]}" for flag in NEEDS[name])]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                if line.startswith(RATIO):
                    ratios.append(f"| {line.removeprefix(RATIO).strip()} |")
                else:
                    print(line, end="", flush=True)
        failed += [name] * bool(process.returncode)
    print("\n| What | Against | Times faster |", "|---|---|---|", *ratios, sep="\n")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
