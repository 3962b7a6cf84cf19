import sys

from skewtune.cli.main import main

sys.exit(main())
