"""TVM's PopenPoolExecutor, as its builders use it: with a timeout, and catching each error."""

from tvm.support.popen_pool import PopenPoolExecutor

pool = PopenPoolExecutor(max_workers=1, timeout=20)
for result in pool.map_with_error_catching(bytes, [200_000] * 2):
    print(result.status)
pool.shutdown()
