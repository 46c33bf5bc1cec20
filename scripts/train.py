"""The same as `closure train`."""

import sys

from closure.app.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
