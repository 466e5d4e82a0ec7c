"""The `headrace` command."""

import json
import os
import signal
import sys
from collections.abc import Sequence

import headrace
from headrace.cli import arguments, commands
from headrace.cli.files import FileError, Outputs


def main(argv: Sequence[str] | None = None) -> int:
    options = arguments.parse(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # To clean up as after Ctrl-C.
    try:
        with (
            Outputs() as outputs,
            headrace.connect(
                options.server,
                os.environ.get("HEADRACE_TOKEN") or None,
                tls=options.tls,
                tls_ca=options.tls_ca,
                tls_cert=options.tls_cert,
                tls_key=options.tls_key,
            ) as gpu,
        ):
            report = getattr(commands, options.command)(gpu, options, outputs)
    except (headrace.Error, FileError, MemoryError) as error:
        message = " ".join(str(error).split()) or "out of memory"
        print(f"headrace: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("headrace: interrupted", file=sys.stderr)
        return 130
    print(json.dumps(report.fields) if options.json else "\n".join(report.lines))
    return 0
