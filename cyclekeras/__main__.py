"""`python -m cyclekeras`."""

from cyclekeras.cli.main import main

main()
