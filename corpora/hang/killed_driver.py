"""A compiler driver is killed on a timeout, and its sleeping child keeps the output open."""

import subprocess


def compile_candidate():
    driver = subprocess.Popen(["sh", "-c", "sleep 1000 & echo begun; wait"], stdout=subprocess.PIPE)
    driver.stdout.readline()
    driver.kill()
    driver.communicate()


compile_candidate()
