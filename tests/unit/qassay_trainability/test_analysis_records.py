"""The records by which the service finds its analyses."""

import inspect
import re
import subprocess
import sys

from qassay.v1 import trainability_pb2 as pb
from qassay_trainability.analyses import all_analyses


def test_each_analysis_in_the_proto_has_a_record_that_fits_its_result():
    assert list(all_analyses()) == pb.Analysis.values()[1:]
    for analysis in all_analyses().values():
        result = getattr(pb.AnalysisResults(), analysis.name)
        assert set(analysis.premise_fields) <= set(result.DESCRIPTOR.fields_by_name)
        assert callable(analysis.run)


def test_the_records_load_without_numpy_or_grpc():
    program = (
        "import sys; from qassay_trainability.analyses import all_analyses; all_analyses();"
        "sys.exit('numpy' in sys.modules or 'grpc' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_workers_are_forked_with_all_that_the_analyses_import():
    sources = [inspect.getsource(inspect.getmodule(a.run)) for a in all_analyses().values()]
    imported = set(re.findall(r"from (qassay_engine\S+) import", "".join(sources)))
    program = (
        "import sys, qassay_trainability.worker;"
        "sys.exit(' '.join(set(sys.argv[1:]) - set(sys.modules)) or 'grpc' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *imported], check=True)
