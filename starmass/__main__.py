"""`python -m starmass` is the `starmass` command."""

from starmass.cli import main

if __name__ == "__main__":
    main()
