"""Time every public operation beside its peers, in one run: python -m benchmarks.compare [NAME ...]

A ratio is the peer's time over ours. Peers that are not installed are left out.
"""

import argparse
import contextlib
import warnings

from .timing import print_header, print_row, seconds, shown
from .workloads import SHAPES, SelfTimed


def main():
    workloads = {workload.__name__: workload for workload in SHAPES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(workloads))
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_header("work", "shape", "fastproper", "peers")
    for name in options.names or workloads:
        for shape in SHAPES[workloads[name]]:
            ours, peers = workloads[name](*shape)
            ours()  # compile
            mine, cells = seconds(ours), []
            for peer, call in {} if options.no_peers else peers.items():
                with contextlib.suppress(ImportError, FileNotFoundError):
                    theirs = call.seconds() if isinstance(call, SelfTimed) else seconds(call)
                    cells.append(f"{peer} {shown(theirs)} (**{theirs / mine:.{0 if theirs > 20 * mine else 2}f}x**)")
            print_row(name, ", ".join(map(str, shape)), shown(mine), "; ".join(cells))


if __name__ == "__main__":
    main()
