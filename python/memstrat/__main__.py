"""The memstrat command."""

import _signal as signal  # type: ignore[import-not-found]  # Spares the import of enum.
import os
import sys

from memstrat import _core


def main() -> int:
    # Python's own handler would wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Python ignores these, which a program under `profile` or `boost` would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    return _core.main([b"memstrat", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
