"""MetaSchedule's RPCRunner, with TVM's own tracker and server, measuring one kernel twice."""

import tempfile

import tvm
from tvm import te
from tvm.rpc.server import Server
from tvm.rpc.tracker import Tracker
from tvm.s_tir import meta_schedule as ms

HOST = "127.0.0.1"

source = te.placeholder((16,), "float32", "source")
kernel = te.create_prim_func([source, te.compute((16,), lambda i: source[i] * 2, "twice")])
library = tempfile.gettempdir() + "/kernel.tar"
tvm.compile(kernel, target="llvm").mod.export_library(library)
candidate = ms.runner.RunnerInput(library, "cpu", [ms.arg_info.TensorInfo("float32", (16,))] * 2)

tracker = Tracker(HOST, port=19190, port_end=19290, silent=True)
server = Server(HOST, 19300, 19400, key="dev", tracker_addr=(HOST, tracker.port), silent=True)
runner = ms.runner.RPCRunner(
    ms.runner.RPCConfig(HOST, tracker.port, "dev", session_timeout_sec=5),
    ms.runner.EvaluatorConfig(number=1, repeat=1, min_repeat_ms=0),
    max_workers=1,
)
try:
    results = [future.result() for future in runner.run([candidate] * 2)]
finally:
    runner.pool.shutdown()
    server.terminate()
    tracker.terminate()
raise SystemExit(next((str(result.error_msg) for result in results if result.error_msg), None))
