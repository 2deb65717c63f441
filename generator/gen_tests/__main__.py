import sys

from gen_tests.cli.main import main

sys.exit(main())
