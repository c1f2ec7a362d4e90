"""Fuzz the SSE parser, the assemblers, the gates and the repairs.

    pip install atheris
    python tests/fuzz/run.py [TARGET] --seconds N

An input that breaks a target is saved in the current folder, and `--replay FILE` runs it again.
Only fuzzing needs atheris: `--replay` and `--seeded N` run without it.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from random import Random

TARGETS = ("sse", "assembly", "gates", "repairs")
MAX_BYTES = 512


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", nargs="?", choices=TARGETS, help="by default, each in turn")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (60)")
    parser.add_argument("--seeded", type=int, metavar="N", help="only run N seeded inputs")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="only run this input")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = [options.target] if options.target else TARGETS
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")
    if options.replay or options.seeded:
        for name in names:
            target = import_module(f"{name}_target")
            inputs = (
                [options.replay.read_bytes()] if options.replay else seeds(target, options.seeded)
            )
            for data in inputs:
                target.check(data)
            print(f"{name}: {len(inputs)} passed")
    elif not find_spec("atheris"):
        parser.error("fuzzing needs atheris: pip install atheris")
    elif options.corpus:
        fuzz(options.target, options.seconds, options.corpus)
    else:
        failed = [name for name in names if not passes(name, options.seconds)]
        sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


def seeds(target, count):
    seed = getattr(target, "seed", lambda random: random.randbytes(MAX_BYTES))
    return [seed(Random(number)) for number in range(count)]


def passes(name, seconds):
    """libFuzzer ends its process with no clean-up, so each target gets one of its own."""
    print(f"Fuzzing {name} for {seconds} s", flush=True)
    with tempfile.TemporaryDirectory() as corpus:
        command = [sys.executable, __file__, name, f"--seconds={seconds}", f"--corpus={corpus}"]
        return subprocess.run(command).returncode == 0


def fuzz(name, seconds, folder):
    import atheris

    with atheris.instrument_imports(include=["toolshake.wire", "toolshake.rules.repair"]):
        target = import_module(f"{name}_target")
    (corpus := folder / "inputs").mkdir()
    for number, data in enumerate(seeds(target, 200)):
        (corpus / str(number)).write_bytes(data)
    flags = [f"-max_total_time={seconds}", f"-max_len={MAX_BYTES}", f"-artifact_prefix={name}-"]
    flags += ["-timeout=60", "-verbosity=0", "-print_final_stats=1"]
    if words := getattr(target, "WORDS", None):
        quoted = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
        (folder / "words").write_text("".join(f'"{word}"\n' for word in quoted))
        flags.append(f"-dict={folder / 'words'}")
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
