"""asv: warm time and peak memory of every public operation, and start-up apart from them."""

from . import workloads

_BY_NAME = {workload.__name__: (workload, shapes[0]) for workload, shapes in workloads.SHAPES.items()}
_BY_NAME |= {shape[0]: (workloads.other_fits, shape) for shape in workloads.SHAPES[workloads.other_fits]}
_BY_NAME["command_predict"] = workloads.command, ("predict", 1000, 10)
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
