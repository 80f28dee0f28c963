"""An upload is gated on a user event that is only set after a blocking read, which sits behind it
in the same queue. After https://github.com/KhronosGroup/OpenCL-CTS/issues/1661
"""

import sys
import threading

import numpy as np
import pyopencl as cl

FIXED = "--fixed" in sys.argv


def read_back(queue, buffer):
    host = np.empty(256, np.float32)
    cl.enqueue_copy(queue, host, buffer)
    return host


def main():
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    data = np.ones(256, np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    inputs, outputs = (cl.Buffer(context, flags, hostbuf=data) for _ in range(2))
    gate = cl.UserEvent(context)
    complete = cl.command_execution_status.COMPLETE
    upload = cl.enqueue_copy(queue, inputs, data, wait_for=[gate], is_blocking=False)
    if FIXED:
        threading.Timer(4, gate.set_status, (complete,)).start()
    print(read_back(queue, outputs).sum())
    if not FIXED:
        gate.set_status(complete)
    upload.wait()


if __name__ == "__main__":
    main()
