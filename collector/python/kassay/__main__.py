"""The `kassay` command. It starts its workers by running this file."""

import os
import signal
import sys

from kassay import _define, _native


def main() -> int:
    # Python's handler only sets a flag, which nothing would look at before the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["define"]:
        return _define.main(sys.argv[2:])
    return _native.main(sys.executable, os.path.abspath(__file__), sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
