"""What gdb runs at start-up."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))

from rrscope import sockets  # noqa: E402

# First, so that the service need not wait while the rest loads.
sockets.hand_over()

from rrscope import commands  # noqa: E402

commands.install()
