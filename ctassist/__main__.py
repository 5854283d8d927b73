import sys

from ctassist.cli import main

sys.exit(main())
