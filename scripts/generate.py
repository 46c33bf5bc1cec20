"""The same as `closure generate`."""

import sys

from closure.app.cli import main

if __name__ == "__main__":
    main(["generate", *sys.argv[1:]])
