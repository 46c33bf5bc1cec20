"""The same as `closure reproduce`."""

import sys

from closure.app.cli import main

if __name__ == "__main__":
    main(["reproduce", *sys.argv[1:]])
