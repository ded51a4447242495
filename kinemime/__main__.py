import sys


def main() -> None:
    try:
        from kinemime.cli import main as command
    except KeyboardInterrupt:  # as a command would end, with no traceback
        sys.exit(130)
    command.main()


if __name__ == "__main__":
    main()
