"""A build script leaves a sleeping process behind, with the script's output still open."""

import subprocess


def build():
    subprocess.run("sleep 1000 & echo built", shell=True, capture_output=True)


build()
