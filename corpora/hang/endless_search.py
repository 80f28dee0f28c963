"""A search loop whose step has become zero."""


def search(step):
    size = attempts = 0
    while size < 1024:
        size += step
        attempts += 1
    return attempts


search(1 // 2)
