"""asv: warm time and peak memory of every public operation, and start-up apart from them."""

import os

import fastproper as fp

from . import fastest, workloads

_BY_NAME = {workload.__name__: (workload, shapes[0]) for workload, shapes in workloads.SHAPES.items()}
_BY_NAME |= {shape[0]: (workloads.other_fits, shape) for shape in workloads.SHAPES[workloads.other_fits]}
_BY_NAME["command_predict"] = workloads.command, ("predict", 1000, 10)
_BY_NAME["classes_predict_labels"] = workloads.classes_predict, ("predict", 200_000, 20, 10, "f8")
del _BY_NAME["other_fits"]


class Operations:
    """Peak memory is the whole process's, imports and input included."""

    params, param_names = [list(_BY_NAME)], ["operation"]
    timeout = 300

    def setup(self, name):
        workload, shape = _BY_NAME[name]
        self.call = workload(*shape)[0]
        self.call()

    def time_warm(self, name):
        self.call()

    def peakmem_warm(self, name):
        self.call()


class Fastest:
    """The default fit's time over the fastest logistic regression's. Public tables need FASTPROPER_TABLES."""

    params, param_names, unit, timeout = [list(fastest.TABLES)], ["table"], "ratio", 900

    def setup(self, name):
        if name in fastest.PUBLIC and "FASTPROPER_TABLES" not in os.environ:
            raise NotImplementedError  # asv's way to skip
        self.table = fastest.TABLES[name](os.environ.get("FASTPROPER_TABLES"))

    def track_ratio(self, name):
        ours, least, _ = fastest.durations(*self.table)
        return ours / least


class Threads:
    params, param_names = [[(2_000_000, 100), (10_000_000, 20), (50_000, 768)], [1, 2, 4, 8, 16]], ["shape", "threads"]
    timeout = 300

    def setup(self, shape, threads):
        if threads > os.cpu_count():
            raise NotImplementedError
        self.table = workloads.data(*shape)
        self.time_fit(shape, threads)

    def time_fit(self, shape, threads):
        fp.HalfspaceClassifier(n_jobs=threads).fit(*self.table)


FIRST_FIT = """
import fastproper as fp
problem = fp.datasets.make_classification("random", 2000, 10)
fp.HalfspaceClassifier().fit(problem.X, problem.y)
"""


class StartUp:
    timeout, repeat = 300, 3

    def timeraw_import(self):
        return "import fastproper"

    def timeraw_first_fit_from_cache(self):
        return FIRST_FIT

    def timeraw_first_fit_compiling(self):
        empty_cache = (
            "import os, tempfile; folder = tempfile.TemporaryDirectory(); os.environ['NUMBA_CACHE_DIR'] = folder.name"
        )
        return FIRST_FIT, empty_cache
