"""`python -m compgen_scl.python`"""

import sys

from compgen_scl.cli.python import main

__all__: list[str] = []

if __name__ == "__main__":
    sys.exit(main())
