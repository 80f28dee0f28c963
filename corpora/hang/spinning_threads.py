import threading

done = False


def await_result():
    while not done:
        pass


threads = [threading.Thread(target=await_result) for _ in range(6)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
