"""A front for a healthy server that adds one flaw: flawed_server.py PORT REAL_PORT FLAW."""

import contextlib
import itertools
import os
import signal
import socket
import struct
import sys
import threading
import time

PORT, REAL_PORT, FLAW = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
SHUTDOWN, COPY_ACK, FREE_STREAM, SET_STREAM = 1, 8, 19, 20
KEY_IN_USE = 0xFF272
LEGACY_NULL_RETURN = struct.pack("<Qiii", 12, 4, 1, 4)


def code_of(packet):
    return struct.unpack_from("<i", packet, 8)[0]


def packets(stream):
    """The greeting, then each whole packet. A packet that is cut short raises EOFError."""
    head = stream.read(8)
    yield head + (stream.read(struct.unpack("<ii", head)[1]) if len(head) == 8 else b"")
    while len(head := stream.read(8)) == 8:
        size = struct.unpack("<Q", head)[0]
        if len(body := stream.read(size)) < size:
            raise EOFError
        yield head + body


def pass_replies(server, client):
    with contextlib.suppress(OSError, EOFError):
        for number, packet in enumerate(packets(server.makefile("rb"))):
            is_copy = number > 0 and code_of(packet) == COPY_ACK
            if FLAW == "legacy" and number == 1:
                packet = LEGACY_NULL_RETURN
            elif FLAW == "repeats" and is_copy and len(packet) > 1 << 20:
                packet = packet[:1012] + packet[12:-1000]
            elif FLAW == "flips" and is_copy:
                packet = packet[:-1] + bytes([packet[-1] ^ 1])
            elif FLAW == "garbles" and is_copy and len(packet) > 1 << 20:
                packet = packet[:8] + struct.pack("<i", 77) + packet[12:]
            client.sendall(packet)
        client.shutdown(socket.SHUT_WR)


def serve(client):
    """Returns the codes of the requests, with None for one that was cut short."""
    codes = []
    with socket.create_connection(("127.0.0.1", REAL_PORT)) as server:
        replies = threading.Thread(target=pass_replies, args=(server, client))
        replies.start()
        try:
            for number, packet in enumerate(packets(client.makefile("rb"))):
                server.sendall(packet)
                codes += [code_of(packet)] if number > 0 else []
        except (OSError, EOFError):
            codes.append(None)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        replies.join()
    return codes


def go_deaf():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()


def go_deaf_until_alarm():
    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(2)
    with contextlib.suppress(TimeoutError):
        go_deaf()


def refuse_everyone():
    while True:
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            client.recv(4096)
            client.sendall(struct.pack("<i", KEY_IN_USE))


def wait_for_greeting(client):
    """Says whether one came. The kernel keeps the time, so that the wait itself has no timer."""
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 2, 0))
    with contextlib.suppress(OSError):
        is_whole = len(client.recv(15, socket.MSG_PEEK | socket.MSG_WAITALL)) == 15
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 0))
        return is_whole
    return False


def stop_late(*_):
    time.sleep(2)
    os._exit(0)  # sys.exit would wait for the thread of a session that is still ending


if FLAW == "ignores-sigterm":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if FLAW == "stops-late":
    signal.signal(signal.SIGTERM, stop_late)
listener = socket.create_server(("127.0.0.1", PORT))
for served in itertools.count(1):
    with listener.accept()[0] as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if FLAW == "impatient" and not wait_for_greeting(connection):
            continue
        if FLAW == "patient":
            connection.recv(1, socket.MSG_PEEK)
        seen = serve(connection)
    if FLAW == "refuses" and None in seen:
        refuse_everyone()
    if FLAW in ("deaf", "deaf-and-stale") and None in seen:
        go_deaf()
    if FLAW == "dazed" and None in seen:
        go_deaf_until_alarm()
    if FLAW.endswith("stale") and {SET_STREAM, FREE_STREAM} <= set(seen) and SHUTDOWN not in seen:
        sys.exit("the current stream was freed")
    if FLAW == "wears-out" and served == 100:
        sys.exit("no slot is left")
    if FLAW == "stalls-once" and served == 10 and not os.path.exists("stalled"):
        os.mkdir("stalled")
        time.sleep(4.5)
    if FLAW == "leaks" and SHUTDOWN not in seen:
        os.open(os.devnull, os.O_RDONLY)
