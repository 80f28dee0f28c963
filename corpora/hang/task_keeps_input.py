import subprocess
from concurrent.futures import ThreadPoolExecutor


def build():
    subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()


with ThreadPoolExecutor(1) as pool:
    pool.submit(build).result()
