import sys

from examples.volcano.manager import builtin_controllers, main

sys.exit(main(builtin_controllers()))
