"""Arguments and exit codes."""

import argparse


def main(arguments: list[str] | None = None) -> int:
    """Run one command."""
    parser = argparse.ArgumentParser(prog="fastproper")
    parser.add_subparsers(dest="command", required=True).add_parser("demo")
    parser.parse_args(arguments)
    from .demo import run_demo

    run_demo()
    return 0
