"""The same as `closure evaluate`."""

import sys

from closure.app.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
