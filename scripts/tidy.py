"""Runs clang-tidy on the C++ sources of a finished build, or on those under the given paths.

A source that has passed is not checked again until it, a header of ours that it includes, its
flags or the configuration change.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = Path.home() / ".cache" / "headrace" / "tidy"

# libstdc++ 12's stable_sort calls a function that it has itself deprecated.
TIDY = ("clang-tidy-19", "--quiet", "--extra-arg=-Wno-deprecated-declarations")


def fingerprint(command: str) -> str:
    words = command.split()
    listing = subprocess.check_output(
        ["ninja", "-C", BUILD, "-t", "deps", words[words.index("-o") + 1]], text=True
    )
    inputs = {(BUILD / line.strip()).resolve() for line in listing.splitlines()[1:] if line}
    digest = hashlib.sha256(command.replace(str(ROOT), "").replace(" -Werror", "").encode())
    for path in sorted(inputs | {ROOT / ".clang-tidy"}):
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str]) -> bool:
    stamp = PASSED / fingerprint(entry["command"])
    if stamp.exists():
        return True
    run = subprocess.run(
        [*TIDY, "-p", BUILD, entry["file"]],
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode == 0:
        stamp.touch()
    else:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main(paths: list[str]) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    prefixes = tuple(str(ROOT / path) for path in paths or ["."])
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if entry["file"].startswith(prefixes)
        and entry["file"].endswith(".cc")
        and not Path(entry["file"]).is_relative_to(BUILD)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} sources have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
