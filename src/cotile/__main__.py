"""`python -m cotile`."""

import sys

from .cli import main

sys.exit(main())
