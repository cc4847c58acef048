"""The script behind the golden trace of arguments, output and a status. It must never change."""

import sys
import time

for name in sys.argv[1:]:
    print("hello", name)
    time.sleep(0.01)
print("nobody is left", file=sys.stderr)
sys.exit(3)
